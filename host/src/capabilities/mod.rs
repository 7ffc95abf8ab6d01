//! What the host lends a guest: facts about the disk, a model, and the words of the user.

pub mod facts;
pub mod model;
pub mod transcript;
