//! What the analyzer puts to [`Gate::examine`](crate::Gate::examine): a [`Scenario`], typed in or
//! picked from the [`Presets`]. `docs/analyzer.md` is the manual.

mod presets;
mod scenario;

pub use self::presets::{Preset, Presets};
pub use self::scenario::Scenario;
