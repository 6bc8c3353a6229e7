//! The library's source, held to the rules on which part may use which.

mod circles;
mod index;
mod layers;
mod needs;
mod source;
