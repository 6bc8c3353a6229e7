//! The query parameters that sign a URL. They change each time that the same request is signed.

use super::query::pairs;

/// One way to sign. Names are in lower case.
pub(super) struct Scheme {
    /// A URL is signed this way if it has a parameter from each of these lists.
    signs: [&'static str; 2],
    parameters: &'static str,
}

static SCHEMES: [Scheme; 4] = [
    Scheme {
        signs: ["x-amz-signature", "x-amz-credential"],
        parameters: "x-amz-algorithm x-amz-credential x-amz-date x-amz-expires x-amz-security-token \
            x-amz-signature x-amz-signedheaders",
    },
    Scheme {
        signs: ["x-goog-signature", "x-goog-credential"],
        parameters: "x-goog-algorithm x-goog-credential x-goog-date x-goog-expires x-goog-signature \
            x-goog-signedheaders",
    },
    // The older forms of S3 and Cloud Storage, and CloudFront.
    Scheme {
        signs: ["signature", "awsaccesskeyid googleaccessid key-pair-id"],
        parameters: "awsaccesskeyid expires googleaccessid key-pair-id policy signature \
            x-amz-security-token",
    },
    // Azure's shared access signature.
    Scheme {
        signs: ["sig", "sv"],
        parameters: "saoid scid sdd se si sig sip ske skoid sks skt sktid skv sp spr sr srt ss st \
            suoid sv",
    },
];

impl Scheme {
    pub(super) fn of(query: &str) -> Option<&'static Self> {
        // Most queries are ruled out without being read.
        query.as_bytes().windows(3).find(|part| part.eq_ignore_ascii_case(b"sig"))?;
        let has = |names: &&str| pairs(query.as_bytes()).any(|(name, _)| is_among(names, &name));
        SCHEMES.iter().find(|scheme| scheme.signs.iter().all(has))
    }

    pub(super) fn has(&self, name: &[u8]) -> bool {
        is_among(self.parameters, name)
    }

    pub(super) fn is_the_signature(&self, name: &[u8]) -> bool {
        is_among(self.signs[0], name)
    }
}

/// The key that signed a URL, if this parameter names it. A date and a scope may follow the key.
pub(super) fn key<'a>(name: &[u8], value: &'a [u8]) -> Option<&'a [u8]> {
    const NAMES: &str =
        "awsaccesskeyid googleaccessid key-pair-id skoid x-amz-credential x-goog-credential";
    value.split(|byte| *byte == b'/').next().filter(|_| is_among(NAMES, name))
}

fn is_among(names: &str, name: &[u8]) -> bool {
    names.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(name))
}
