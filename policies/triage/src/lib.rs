//! The built-in triage component.

toolgate_policy::export_triage!(toolgate_judge::Judge);
