//! Scripted models, and the variables that send each provider's SDK to one.

use crate::plan::variable_suffix;
use crate::scenario::tree::Node;

/// Several words, so that a stream has a middle to break in.
const ANSWER: &str = "This is a scripted answer from chaos-test, and no real model was asked.";
const DUMMY_KEY: &str = "chaos-test-dummy-key";

struct Sdk {
    /// The dependency's `type`, and its name.
    model: &'static str,
    base_path: &'static str,
    /// The SDK's own comes first. Frameworks such as LangChain and LiteLLM prefer the others.
    base_urls: &'static [&'static str],
    keys: &'static [&'static str],
    /// These would carry a real credential, or send the SDK to another host.
    overrides: &'static [(&'static str, &'static str)],
}

const SDKS: [Sdk; 3] = [
    Sdk {
        model: "openai",
        base_path: "/v1",
        base_urls: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        keys: &["OPENAI_API_KEY", "OPENAI_ADMIN_KEY"],
        overrides: &[
            ("OPENAI_CUSTOM_HEADERS", ""),
            ("OPENAI_API_TYPE", "openai"),
            ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
        ],
    },
    Sdk {
        model: "anthropic",
        base_path: "",
        base_urls: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"],
        keys: &["ANTHROPIC_API_KEY"],
        overrides: &[("ANTHROPIC_AUTH_TOKEN", ""), ("ANTHROPIC_CUSTOM_HEADERS", "")],
    },
    Sdk {
        model: "gemini",
        base_path: "",
        base_urls: &["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"],
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        overrides: &[
            ("GOOGLE_GENAI_API_KEY", ""),
            ("GOOGLE_GENAI_ACCESS_TOKEN", ""),
            ("GOOGLE_GENAI_USE_VERTEXAI", "false"),
            ("GOOGLE_GENAI_USE_ENTERPRISE", "false"),
        ],
    },
];

pub(crate) fn model_types() -> [&'static str; 3] {
    SDKS.map(|sdk| sdk.model)
}

/// Where the provider's own SDK looks for its base URL.
pub(crate) fn base_url_variable(model: &str) -> Option<&'static str> {
    SDKS.iter().find(|sdk| sdk.model == model).map(|sdk| sdk.base_urls[0])
}

/// A model that is named twice comes once.
pub(super) fn dependencies(models: &[String]) -> Node {
    let mut all = Node::map::<&str>([]);
    for model in models {
        let replies = Node::list([Node::map([("text", Node::string(ANSWER))])]);
        all.set(model, None, Node::map([("type", Node::string(model)), ("replies", replies)]));
    }
    all
}

/// The other providers' keys are emptied, or an agent that uses two would spend a real one in
/// every run. Unlike a variable that is unset, an empty one is not filled in from a `.env` file.
pub(super) fn environment(models: &[String]) -> Node {
    let (chosen, others): (Vec<_>, Vec<_>) =
        SDKS.iter().partition(|sdk| models.iter().any(|model| model == sdk.model));
    let mut pairs = Vec::new();
    for sdk in chosen {
        let url = format!("${{CHAOS_TEST_URL_{}}}{}", variable_suffix(sdk.model), sdk.base_path);
        pairs.extend(sdk.base_urls.iter().map(|name| (name, Node::string(&url))));
        pairs.extend(sdk.keys.iter().map(|name| (name, Node::string(DUMMY_KEY))));
        pairs.extend(sdk.overrides.iter().map(|(name, value)| (name, Node::string(value))));
    }
    for sdk in others {
        let credentials = sdk.overrides.iter().filter(|(_, value)| value.is_empty());
        let names = sdk.keys.iter().chain(credentials.map(|(name, _)| name));
        pairs.extend(names.map(|name| (name, Node::string(""))));
    }
    Node::map(pairs)
}
