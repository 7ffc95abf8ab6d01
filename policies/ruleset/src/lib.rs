//! The built-in ruleset component.
