//! What the host lends a guest: facts about the disk, a model, and the words of the user.

pub(crate) mod facts;
pub(crate) mod model;
pub(crate) mod transcript;
