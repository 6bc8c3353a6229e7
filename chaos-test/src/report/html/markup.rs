//! HTML in which text cannot become markup: tags are literals, and all else is escaped.

use std::fmt::Display;

use crate::report::printable;

#[derive(Debug, Default)]
pub(super) struct Markup(String);

impl Markup {
    pub(super) fn tag(&mut self, markup: &'static str) -> &mut Self {
        self.0.push_str(markup);
        self
    }

    /// Safe between tags, and in a quoted attribute.
    pub(super) fn text(&mut self, text: impl Display) -> &mut Self {
        self.escaped(&text.to_string())
    }

    fn escaped(&mut self, text: &str) -> &mut Self {
        for character in printable(text).chars() {
            match character {
                '&' => self.0.push_str("&amp;"),
                '<' => self.0.push_str("&lt;"),
                '>' => self.0.push_str("&gt;"),
                '"' => self.0.push_str("&quot;"),
                '\'' => self.0.push_str("&#39;"),
                _ => self.0.push(character),
            }
        }
        self
    }

    /// `<name class="class">text</name>`
    pub(super) fn element(
        &mut self,
        name: &'static str,
        class: &'static str,
        text: impl Display,
    ) -> &mut Self {
        self.open(name, class).text(text).tag("</").tag(name).tag(">")
    }

    fn open(&mut self, name: &'static str, class: &'static str) -> &mut Self {
        self.tag("<").tag(name);
        if !class.is_empty() {
            self.tag(" class=\"").tag(class).tag("\"");
        }
        self.tag(">")
    }

    pub(super) fn paragraphs<T: Display>(
        &mut self,
        class: &'static str,
        texts: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        texts.into_iter().fold(self, |html, text| html.element("p", class, text))
    }

    /// It keeps the longer one's buffer, so that a large exploration is never held twice.
    pub(super) fn append(&mut self, mut other: Self) -> &mut Self {
        if other.0.len() > self.0.len() {
            other.0.insert_str(0, &self.0);
            *self = other;
        } else {
            self.0.push_str(&other.0);
        }
        self
    }

    pub(super) fn into_string(self) -> String {
        self.0
    }
}
