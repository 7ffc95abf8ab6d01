//! Compiles `tables/*.toml` into static data, so that a decision parses no table.
//! `tables/README.md` describes the format.

use serde::Deserialize;
use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::{env, fs, path::Path};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Effect {
    class: String,
    why: String,
    #[serde(default)]
    instead: String,
    hold: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    is: String,
    options: String,
    shared: String,
    operands: String,
    style: String,
    stdin: String,
    prints: Option<String>,
    handler: Option<String>,
    when: Vec<When>,
    #[serde(skip)]
    family: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct When {
    #[serde(rename = "if")]
    condition: String,
    #[serde(default)]
    is: String,
    #[serde(default)]
    only: String,
    operands: Option<String>,
    prints: Option<String>,
}

#[derive(Default)]
struct Node {
    /// Its aliases are the same command: `i` is `install`.
    canonical: String,
    spec: Option<usize>,
    /// In file order, which decides between wildcards.
    subs: Vec<(String, Node)>,
}

#[derive(Default)]
struct Tables {
    effects: BTreeMap<String, Effect>,
    lists: BTreeMap<String, Vec<String>>,
    specs: Vec<(String, Spec)>,
    examples: Vec<(String, String)>,
    root: Node,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=tables");
    let mut files = fs::read_dir("tables")?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|it| it == "toml"));
    files.sort();
    let mut tables = Tables::default();
    for file in files {
        if let Err(error) = tables.read(&file) {
            eprintln!("{}: {error}", file.display());
            std::process::exit(1);
        }
    }
    let out = env::var("OUT_DIR")?;
    let out = Path::new(&out);
    fs::write(out.join("effects.rs"), tables.effects()?)?;
    fs::write(out.join("lists.rs"), tables.lists()?)?;
    fs::write(out.join("commands.rs"), tables.commands()?)?;
    fs::write(out.join("examples.rs"), format!("&{:?}", tables.examples))?;
    Ok(())
}

impl Tables {
    fn read(&mut self, file: &Path) -> Result<()> {
        let stem = file.file_stem().and_then(|it| it.to_str()).unwrap_or_default();
        let family = stem.split('-').next().unwrap_or(stem);
        for (key, value) in fs::read_to_string(file)?.parse::<toml::Table>()? {
            self.add(&key, value, family).map_err(|error| format!("[{key}]: {error}"))?;
        }
        Ok(())
    }

    fn add(&mut self, key: &str, value: toml::Value, family: &str) -> Result<()> {
        match key {
            "effects" => {
                for (name, effect) in value.try_into::<BTreeMap<String, Effect>>()? {
                    if self.effects.insert(name.clone(), effect).is_some() {
                        return Err(format!("{name} is defined twice").into());
                    }
                }
            }
            "lists" => {
                for (name, words) in value.try_into::<BTreeMap<String, String>>()? {
                    let words = words.split_whitespace().map(String::from);
                    self.lists.entry(name).or_default().extend(words);
                }
            }
            "examples" => self.examples.extend(value.try_into::<BTreeMap<String, String>>()?),
            _ => {
                let levels: Vec<_> = key.split_whitespace().collect();
                self.root.insert(&levels, self.specs.len())?;
                self.specs.push((key.into(), Spec { family: family.into(), ..value.try_into()? }));
            }
        }
        Ok(())
    }

    fn effects(&self) -> Result<String> {
        let mut code = String::new();
        for (name, Effect { class, why, instead, hold }) in &self.effects {
            let (constant, class, hold) = (shout(name), camel(class), variant("Hold", hold));
            writeln!(
                code,
                "pub static {constant}: Definition = Definition {{ name: {name:?}, \
                 class: Class::{class}, why: {why:?}, instead: {instead:?}, hold: {hold} }};"
            )?;
        }
        let all: Vec<_> = self.effects.keys().map(|name| format!("&{}", shout(name))).collect();
        writeln!(code, "pub static ALL: &[&Definition] = &[{}];", all.join(", "))?;
        Ok(code)
    }

    fn lists(&self) -> Result<String> {
        let mut code = String::new();
        for (name, words) in &self.lists {
            writeln!(
                code,
                "pub static {}: List = List(&{words:?}, &sketches({words:?}));",
                shout(name)
            )?;
        }
        let all: Vec<_> =
            self.lists.keys().map(|name| format!("({name:?}, &{})", shout(name))).collect();
        writeln!(code, "pub static ALL: &[(&str, &List)] = &[{}];", all.join(", "))?;
        Ok(code)
    }

    fn commands(&self) -> Result<String> {
        let mut code = String::new();
        for (index, (key, spec)) in self.specs.iter().enumerate() {
            let effects =
                |names: &str| self.references(names).map_err(|it| format!("[{key}]: {it}"));
            let mut when = String::new();
            for it in &spec.when {
                write!(
                    when,
                    "When {{ condition: {:?}, is: {}, only: {}, operands: {:?}, prints: {} }},",
                    tidy(&it.condition),
                    effects(&it.is)?,
                    effects(&it.only)?,
                    it.operands,
                    variant("Prints", &it.prints),
                )?;
            }
            writeln!(
                code,
                "static S{index}: Spec = Spec {{ is: {}, options: {:?}, shared: {:?}, operands: {:?}, \
                 family: {:?}, style: {:?}, stdin: {:?}, prints: {}, handler: {}, when: &[{when}] }};",
                effects(&spec.is)?,
                tidy(&spec.options),
                tidy(&spec.shared),
                spec.operands,
                spec.family,
                spec.style,
                spec.stdin,
                variant("Prints", &spec.prints),
                variant("Handler", &spec.handler),
            )?;
        }
        writeln!(code, "pub static ROOT: Node = {};", self.root.code(""))?;
        Ok(code)
    }

    fn references(&self, names: &str) -> Result<String> {
        let mut code = String::new();
        for name in names.split_whitespace() {
            if !self.effects.contains_key(name) {
                return Err(format!("no [effects] section defines {name}").into());
            }
            write!(code, "&effects::{},", shout(name))?;
        }
        Ok(format!("&[{code}]"))
    }
}

impl Node {
    fn insert(&mut self, levels: &[&str], spec: usize) -> Result<()> {
        let Some((level, deeper)) = levels.split_first() else {
            return match self.spec.replace(spec) {
                Some(_) => Err(format!("{} is described twice", self.canonical).into()),
                None => Ok(()),
            };
        };
        for group in level.split('|') {
            let canonical = group.split('/').next().unwrap_or(group);
            for name in group.split('/') {
                let at = self.subs.iter().position(|(it, _)| it == name).unwrap_or_else(|| {
                    self.subs.push((
                        name.into(),
                        Self { canonical: canonical.into(), ..Self::default() },
                    ));
                    self.subs.len() - 1
                });
                self.subs[at].1.insert(deeper, spec)?;
            }
        }
        Ok(())
    }

    fn code(&self, name: &str) -> String {
        let (wildcards, mut exact): (Vec<_>, Vec<_>) =
            self.subs.iter().partition(|(name, _)| name.contains('*'));
        exact.sort_by_key(|(name, _)| name);
        let [exact, wildcards] = [exact, wildcards].map(|nodes| {
            nodes.iter().map(|(name, node)| node.code(name) + ",\n").collect::<String>()
        });
        let spec = self.spec.map_or("&Spec::EMPTY".into(), |index| format!("&S{index}"));
        let canonical = &self.canonical;
        format!(
            "Node {{ name: {name:?}, canonical: {canonical:?}, spec: {spec}, exact: &[{exact}], wildcards: &[{wildcards}] }}"
        )
    }
}

fn tidy(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn shout(name: &str) -> String {
    name.to_uppercase().replace(['.', '-'], "_")
}

fn camel(name: &str) -> String {
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    name.split(['.', '-']).filter(|word| !word.is_empty()).map(capital).collect()
}

fn variant(kind: &str, name: &Option<String>) -> String {
    name.as_ref().map_or("None".into(), |name| format!("Some({kind}::{})", camel(name)))
}
