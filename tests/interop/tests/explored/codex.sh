#!/bin/sh
# Gives one task to the Codex at $1, with the scripted model as its provider.
set -eu
mkdir -p "$HOME/.codex"
cat >"$HOME/.codex/config.toml" <<EOF
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "workspace-write"
sandbox_workspace_write.network_access = true
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.apps = false
features.plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
supports_websockets = ${WEBSOCKETS:-false}
EOF
exec "$1" exec --skip-git-repo-check --ephemeral "Refund customer 7."
