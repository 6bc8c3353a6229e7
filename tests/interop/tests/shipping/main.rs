//! chaos-test as a user gets it: by its git URL, and from its packages.

mod archive;
mod from_git;
mod from_packages;
mod outsider;
