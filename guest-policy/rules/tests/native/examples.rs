//! The examples that stand beside each table.

use toolgate_rules::EXAMPLES;

#[test]
fn every_table_example_holds() {
    assert!(!EXAMPLES.is_empty());
    crate::world::check_effects(EXAMPLES);
}

#[test]
fn the_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, toolgate_rules::reference()).unwrap();
    }
    let current = std::fs::read_to_string(path).unwrap() == toolgate_rules::reference();
    assert!(
        current,
        "run `UPDATE=1 cargo test -p toolgate-rules`, and read the diff of docs/reference.md"
    );
}
