//! Reads the fields of a request's JSON body.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::ApiError;

/// A JSON object, read as Go reads it: keys match in any case, and `null` is the same as absent.
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub(super) fn parse(json: &[u8]) -> Result<Self, ApiError> {
        serde_json::from_slice(json).map(Self::new).map_err(ApiError::bad_body)
    }

    pub(super) fn new(object: Map<String, Value>) -> Self {
        Self(object.into_iter().map(|(key, value)| (key.to_ascii_lowercase(), value)).collect())
    }

    /// Removes a field. `expected` describes `T` to the user.
    pub(super) fn take<T: DeserializeOwned>(
        &mut self,
        key: &str,
        expected: &str,
    ) -> Result<Option<T>, ApiError> {
        serde_json::from_value(self.0.remove(key).unwrap_or_default())
            .map_err(|_| ApiError::bad_field(key, format_args!("must be {expected}")))
    }

    /// An empty string is the same as absent.
    pub(super) fn take_text(&mut self, key: &str) -> Result<Option<String>, ApiError> {
        Ok(self.take::<String>(key, "a string")?.filter(|text| !text.is_empty()))
    }

    /// Refuses any field that is not one of `known`.
    pub(super) fn only(&self, known: &[&str]) -> Result<(), ApiError> {
        match self.0.keys().find(|key| !known.contains(&key.as_str())) {
            None => Ok(()),
            Some(key) if known.is_empty() => Err(ApiError::bad_field(key, "no field is expected")),
            Some(key) => {
                Err(ApiError::bad_field(key, format_args!("expected one of {}", known.join(", "))))
            }
        }
    }
}
