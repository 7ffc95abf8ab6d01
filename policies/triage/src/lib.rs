//! The built-in triage component.
