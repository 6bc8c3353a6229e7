//! A logged request as a list of fields, and those in which two requests differ.

use std::collections::BTreeMap;

use super::rule::as_text;
use super::{Rule, Strictness, json};
use crate::log::{KeptBody, RequestFacts};
use crate::plan::SameCall;
use crate::plan::varying::Field;
use crate::plan::words::without_ids;

/// How two requests differ. It displays as the fields' names, and holds no value.
pub(crate) struct Difference {
    pub(crate) fields: Vec<Field>,
    /// Each field differs only in words that read as ids or times.
    pub(crate) only_in_ids: bool,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const MOST: usize = 8;
        let mut names: Vec<_> = self.fields.iter().map(Field::to_string).collect();
        names.dedup();
        let more = names.drain(MOST.min(names.len())..).count();
        names.extend((more > 0).then(|| format!("and {more} more")));
        f.write_str(&names.join(", "))
    }
}

impl RequestFacts {
    /// All that counts of its path, query and body, before anything learnt is left out. A body that
    /// is neither JSON nor a form, or that was not kept, gives nothing.
    pub(crate) fn fields(&self, same_call: &SameCall) -> Vec<(Field, String)> {
        let rule = Rule { same_call, strictness: Strictness::General };
        let path = self.dialect.unstreamed_path(&self.path);
        let path = same_call.pattern_for(&path).unwrap_or(&path);
        let mut fields = vec![(Field::Path, path.to_owned())];
        let query = rule.query(&self.query.0, self.dialect);
        fields.extend(query.iter().map(|pair| as_text(pair, Field::Query)));
        match &self.body {
            KeptBody::Json(body) => fields.extend(json::fields(body, rule, self.dialect)),
            KeptBody::Form(body) => {
                fields.extend(rule.form(body).iter().map(|pair| as_text(pair, Field::in_form)));
            }
            KeptBody::NotJson | KeptBody::Unread => {}
        }
        fields
    }

    /// What is left out of a call's identity makes no difference.
    pub(crate) fn difference(&self, other: &Self, same_call: &SameCall) -> Difference {
        let mut sides: BTreeMap<Field, [Vec<String>; 2]> = BTreeMap::new();
        for (side, request) in [self, other].into_iter().enumerate() {
            for (field, text) in request.fields(same_call) {
                let text = same_call.varying.mask(&field, &text).unwrap_or(text);
                sides.entry(field).or_default()[side].push(text);
            }
        }
        let is_read = |it: &Self| matches!(it.body, KeptBody::Json(_) | KeptBody::Form(_));
        sides.retain(|field, [ours, theirs]| {
            ours != theirs && (is_read(self) && is_read(other) || !matches!(field, Field::Body(_)))
        });
        let general = |texts: &[String]| Vec::from_iter(texts.iter().map(|text| without_ids(text)));
        let only_in_ids = sides.values().all(|[ours, theirs]| general(ours) == general(theirs));
        let mut fields: Vec<_> = sides.into_keys().collect();
        let is_unnamed = self.identity.body_hash != other.identity.body_hash
            && !fields.iter().any(|field| matches!(field, Field::Body(_)));
        fields.extend(is_unnamed.then(|| Field::Body(String::new())));
        Difference { only_in_ids: only_in_ids && !is_unnamed && !fields.is_empty(), fields }
    }
}
