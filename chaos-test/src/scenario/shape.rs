//! The terms in which `keys` describes the file. Checking, masking and the schema all read them.

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// Any scalar, kept as it was typed.
    Text,
    /// The same, but not empty.
    Name,
    Flag,
    /// The least and the greatest.
    Integer(i128, i128),
    /// Zero or more.
    Number,
    Duration,
    Choice(&'static [&'static str]),
    Json,
    List(&'static Shape),
    /// A list with at least one item.
    Items(&'static Shape),
    /// A map whose keys the user picks.
    Map(&'static Shape),
    Object(&'static [Key]),
    /// A map whose `type` picks a kind, with the keys that every kind takes.
    Typed(&'static [Kind], &'static [Key]),
    /// Alternatives, picked by whether the value is a scalar, list or map, and their description.
    Either(&'static [Shape], &'static str),
    /// Its value may not be printed.
    Secret(&'static Shape),
    /// One definition in the schema, however often it is used. It may hold itself.
    Named(&'static str, fn() -> Shape),
    Matrix,
}

#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(super) shape: Shape,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) meaning: &'static str,
    /// In a group, any one of the group will do.
    pub(crate) required: bool,
    /// Null stands for leaving it out. Elsewhere null is refused, as a forgotten value.
    pub(super) nullable: bool,
    /// The keys of one group exclude each other.
    pub(crate) group: Option<&'static str>,
    /// It may stand beside the others of its group after all.
    pub(super) combinable: bool,
    /// Another key that must be beside it.
    pub(super) needs: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) meaning: &'static str,
    pub(crate) keys: &'static [Key],
}

pub(super) const fn key(name: &'static str, shape: Shape, meaning: &'static str) -> Key {
    Key {
        name,
        shape,
        meaning,
        required: false,
        nullable: false,
        group: None,
        combinable: false,
        needs: None,
    }
}

pub(super) const fn kind(name: &'static str, meaning: &'static str, keys: &'static [Key]) -> Kind {
    Kind { name, meaning, keys }
}

impl Key {
    pub(super) const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub(super) const fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }

    pub(super) const fn group(self, group: &'static str) -> Self {
        Self { group: Some(group), ..self }
    }

    pub(super) const fn combinable(self) -> Self {
        Self { combinable: true, ..self }
    }

    pub(super) const fn needs(self, other: &'static str) -> Self {
        Self { needs: Some(other), ..self }
    }

    /// Whether the two are one key, or stand in for each other.
    pub(super) fn is_or_stands_for(&self, other: &Key) -> bool {
        self.name == other.name || (self.group.is_some() && self.group == other.group)
    }

    /// Whether the two may not both be given.
    pub(super) fn clashes_with(&self, other: &Key) -> bool {
        self.is_or_stands_for(other) && !self.combinable && !other.combinable
    }
}

impl Shape {
    pub(super) fn is_public(self) -> bool {
        !matches!(self, Self::Secret(_) | Self::Json)
    }

    /// The shape itself, whether or not it is secret.
    pub(super) fn revealed(self) -> Shape {
        match self {
            Self::Secret(inner) => *inner,
            _ => self,
        }
    }

    /// The keys that it may have as a map, whatever its kind.
    pub(super) fn keys(self) -> Vec<&'static Key> {
        match self {
            Self::Object(keys) => keys.iter().collect(),
            Self::Typed(kinds, shared) => {
                kinds.iter().flat_map(|kind| kind.keys).chain(shared).collect()
            }
            Self::Either(shapes, _) => shapes.iter().flat_map(|shape| shape.keys()).collect(),
            Self::Named(_, shape) => shape().keys(),
            _ => Vec::new(),
        }
    }

    /// The shape of a value in it as a map. `None` if that is unknown, or part of a secret.
    pub(super) fn child(self, name: &str) -> Option<Shape> {
        match self {
            Self::Json => Some(self),
            Self::Map(value) => Some(*value),
            _ => self.keys().into_iter().find(|key| key.name == name).map(|key| key.shape),
        }
    }

    /// The shape of an item in it as a list. `None` if that is unknown, or part of a secret.
    pub(super) fn item(self) -> Option<Shape> {
        match self {
            Self::Json => Some(self),
            Self::List(item) | Self::Items(item) => Some(*item),
            Self::Either(shapes, _) => shapes.iter().find_map(|shape| shape.item()),
            Self::Named(_, shape) => shape().item(),
            _ => None,
        }
    }

    /// One part of a dotted key: a key, or a position in a list.
    pub(super) fn step(self, part: &str) -> Option<Shape> {
        self.child(part).or_else(|| part.parse::<usize>().ok().and(self.item()))
    }

    pub(super) fn at(self, dotted: &str) -> Option<Shape> {
        dotted.split('.').try_fold(self, Self::step)
    }

    /// The keys at any depth.
    pub(super) fn all_keys(self) -> Vec<&'static Key> {
        let (mut found, mut expanded, mut pending) = (Vec::new(), Vec::new(), vec![self]);
        while let Some(shape) = pending.pop() {
            match shape {
                Self::List(inner) | Self::Items(inner) | Self::Map(inner) => pending.push(*inner),
                Self::Either(shapes, _) => pending.extend(shapes),
                Self::Named(name, _) if expanded.contains(&name) => {}
                Self::Named(name, shape) => {
                    expanded.push(name);
                    pending.push(shape());
                }
                _ => {
                    pending.extend(shape.keys().iter().map(|key| key.shape));
                    found.extend(shape.keys());
                }
            }
        }
        found
    }
}
