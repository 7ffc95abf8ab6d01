//! `wit/` still offers all that a policy of version 1.0.0 may import, and asks no more of it.

use std::collections::BTreeSet;

use wit_parser::{Function, Handle, Resolve, Type, TypeDefKind, WorldItem};

use super::{fixture, read};
use crate::support::CHECKOUT;

const WORLDS: [&str; 3] = ["ruleset", "triage", "authority"];

/// A type as a compiled policy depends on it.
fn shape(wit: &Resolve, ty: &Type) -> String {
    let Type::Id(id) = ty else { return format!("{ty:?}") };
    let (of, definition) = (|ty| shape(wit, ty), &wit.types[*id]);
    match &definition.kind {
        TypeDefKind::Type(alias) => of(alias),
        TypeDefKind::Resource => definition.name.clone().unwrap(),
        TypeDefKind::Handle(Handle::Own(it)) => shape(wit, &Type::Id(*it)),
        TypeDefKind::Handle(Handle::Borrow(it)) => format!("&{}", shape(wit, &Type::Id(*it))),
        TypeDefKind::List(item) => format!("list<{}>", of(item)),
        TypeDefKind::Option(item) => format!("option<{}>", of(item)),
        TypeDefKind::Tuple(it) => format!("tuple{:?}", Vec::from_iter(it.types.iter().map(of))),
        TypeDefKind::Result(it) => {
            format!("result{:?}", [&it.ok, &it.err].map(|it| it.as_ref().map(of)))
        }
        TypeDefKind::Enum(it) => {
            format!("enum{:?}", Vec::from_iter(it.cases.iter().map(|it| &it.name)))
        }
        // Version 1.0.0 has no other kind, so whatever has one is new or has changed.
        other => other.as_str().into(),
    }
}

fn signature(wit: &Resolve, function: &Function) -> String {
    let params = Vec::from_iter(function.params.iter().map(|it| (&it.name, shape(wit, &it.ty))));
    let result = function.result.as_ref().map(|it| shape(wit, it));
    format!("{} {params:?} -> {result:?}, async: {}", function.name, function.kind.is_async())
}

/// Each function that a world imports or exports.
fn contract(text: &str) -> BTreeSet<String> {
    let mut wit = Resolve::new();
    let id = wit.push_str("policy.wit", text).unwrap();
    let (package, mut all) = (&wit.packages[id], BTreeSet::new());
    let name = &package.name;
    all.insert(format!(
        "{}:{}@{}",
        name.namespace,
        name.name,
        name.version.as_ref().unwrap().major
    ));
    for name in WORLDS {
        let world = &wit.worlds[package.worlds[name]];
        for (side, items) in [("import", &world.imports), ("export", &world.exports)] {
            for item in items.values() {
                let (owner, functions) = match item {
                    WorldItem::Interface { id, .. } => {
                        let interface = &wit.interfaces[*id];
                        (interface.name.as_deref(), Vec::from_iter(interface.functions.values()))
                    }
                    WorldItem::Function(function) => (None, vec![function]),
                    WorldItem::Type { .. } => continue,
                };
                let line = |it| format!("{side} of {name}: {owner:?} {}", signature(&wit, it));
                all.extend(functions.into_iter().map(line));
            }
        }
    }
    all
}

/// What a policy of then would miss in `now`, or be missing.
fn breaks(now: &str) -> Vec<String> {
    let (then, now) = (contract(&released()), contract(now));
    let demanded = now.difference(&then).filter(|it| it.starts_with("export"));
    then.difference(&now).chain(demanded).cloned().collect()
}

fn released() -> String {
    read(fixture("components/policy.wit"))
}

#[test]
fn todays_wit_breaks_no_compiled_policy() {
    let files =
        ["request"].iter().chain(&WORLDS).map(|it| read(format!("{CHECKOUT}/wit/{it}.wit")));
    assert_eq!(breaks(&String::from_iter(files)), [""; 0]);
}

#[test]
fn only_a_new_import_is_no_break() {
    for (old, new, is_break) in [
        ("tool: func()", "id: func() -> u32; tool: func()", false),
        ("@1.0.0", "@1.1.0", false),
        ("@1.0.0", "@2.0.0", true),
        ("ask, deny }", "ask, deny, defer }", true),
        ("allow, ask,", "ask, allow,", true),
        ("follow: bool", "follow: u8", true),
        ("read-text:", "read:", true),
        ("import facts;", "", true),
        ("borrow<operation>", "operation", true),
        ("export judge", "export warm: func(); export judge", true),
    ] {
        assert!(released().contains(old), "{old}");
        assert_eq!(!breaks(&released().replace(old, new)).is_empty(), is_break, "{new}");
    }
}
