//! The examples that stand beside each table.

const EXAMPLES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));

#[test]
fn every_table_example_holds() {
    assert!(!EXAMPLES.is_empty());
    crate::world::check_effects(EXAMPLES);
}
