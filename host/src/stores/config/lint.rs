//! Config that is valid but cannot do what it says: rules that never win, and effect names that
//! do not exist.

use serde::Serialize;

use super::{Config, Rule};
use crate::base::wildcard::covers;

/// Generated from the built-in ruleset's tables. A `*` stands for any subcommand.
const EFFECT_NAMES: &str = include_str!("../../../data/effect-names.txt");
/// The surfaces whose patterns see more than the value `*`.
const WITH_SUBJECTS: [&str; 12] = [
    "bash",
    "web_fetch",
    "read",
    "write",
    "edit",
    "grep",
    "find",
    "ls",
    "mcp",
    "skill",
    "path*",
    "external_directory*",
];

/// Agents' own names for tools, which a call has lost by the time that it meets the rules.
const RENAMED: [(&str, &[&str]); 11] = [
    ("bash", &["Bash", "run_shell_command"]),
    ("read", &["Read", "read_file", "read_many_files"]),
    ("write", &["Write", "write_file"]),
    ("edit", &["Edit", "MultiEdit", "NotebookEdit"]),
    ("grep", &["Grep", "grep_search"]),
    ("find", &["Glob"]),
    ("ls", &["list_directory"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch", "google_web_search"]),
    ("skill", &["Skill", "activate_skill"]),
    ("agent", &["Agent", "Task", "invoke_agent"]),
];

/// A rule that has no effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Lint {
    /// Where it is written.
    pub location: String,
    /// Its surface, or `effects`.
    pub surface: String,
    /// Its pattern or effect name.
    pub pattern: String,
    /// The cause and the fix.
    pub problem: String,
}

/// The rules of a merged config that have no effect, in order.
pub(crate) fn lint(config: &Config) -> Vec<Lint> {
    let rules: Vec<_> = (0..config.surfaces().len()).flat_map(|at| config.rules(at, &[])).collect();
    let patterns = rules.iter().enumerate().map(|(at, rule)| {
        (*rule, never_matches(rule).or_else(|| overruled(rule, &rules[at + 1..])))
    });
    let effects = config.effect_rules().map(|rule| (rule, effect_problem(&rule.pattern)));
    let lints = patterns.chain(effects).filter_map(|(rule, problem)| {
        Some(Lint {
            location: rule.location(),
            surface: rule.surface.clone(),
            pattern: rule.pattern.clone(),
            problem: problem?,
        })
    });
    lints.collect()
}

/// What is wrong with a key of `effects`, if anything.
pub(super) fn effect_problem(name: &str) -> Option<String> {
    if name == "guard.state" {
        return Some("no config changes this effect, which is always denied; remove it".into());
    }
    let parts = name.split('.').count();
    let fits = |known: &str| {
        known.split('.').count() == parts
            && known.split('.').zip(name.split('.')).all(|(known, part)| covers(known, part))
    };
    if EFFECT_NAMES.lines().any(|known| known == name || known.contains('*') && fits(known)) {
        return None;
    }
    let family = EFFECT_NAMES.lines().filter(|known| known.chars().next() == name.chars().next());
    // The distance costs the product of the lengths, and a repository may have written the name.
    let close = family.filter(|known| known.len().abs_diff(name.len()) <= 3);
    let nearest = close.map(|known| (strsim::damerau_levenshtein(known, name), known)).min();
    Some(match nearest {
        Some((..=3, known)) => format!("no effect has this name; did you mean \"{known}\"?"),
        _ => {
            "no effect has this name; `toolgate check -- COMMAND` shows a command's effects".into()
        }
    })
}

/// What is wrong with a key of `permission` that is written as an agent's own rules would have it.
pub(super) fn surface_problem(surface: &str) -> Option<String> {
    let tool = surface.split('(').next()?;
    let (ours, _) = RENAMED.iter().find(|(_, theirs)| theirs.contains(&tool))?;
    Some(format!(
        "no call has this name, so the rule does nothing; did you mean \"{ours}\"? `toolgate import` converts an agent's rules"
    ))
}

/// The same for a pattern. Only after a program's name is `:*` sure to be Claude Code's: it can end a task's.
pub(super) fn pattern_problem(surface: &str, pattern: &str) -> Option<String> {
    let program =
        pattern.strip_suffix(":*").filter(|it| surface == "bash" && !it.contains([' ', '*']))?;
    Some(format!("the colon is plain text here; did you mean \"{program} *\"?"))
}

fn overruled(rule: &Rule, later: &[&Rule]) -> Option<String> {
    // A final ` *` is optional.
    let spellings = |pattern: &'_ str| {
        [Some(pattern.to_owned()), pattern.strip_suffix(" *").map(String::from)]
            .into_iter()
            .flatten()
    };
    let winner = later.iter().rfind(|other| {
        // `permission["*"]` counts last wherever it is written.
        (rule.surface == "*") == (other.surface == "*")
            && covers(&other.surface, &rule.surface)
            && spellings(&rule.pattern)
                .all(|narrow| spellings(&other.pattern).any(|wide| covers(&wide, &narrow)))
    })?;
    Some(format!(
        "it never wins, since the later {} rule \"{}\" ({}) matches all that it does; move it below that rule, or remove it",
        winner.surface,
        winner.pattern,
        winner.location()
    ))
}

fn never_matches(Rule { surface, pattern, .. }: &Rule) -> Option<String> {
    if let Some(problem) = surface_problem(surface).or_else(|| pattern_problem(surface, pattern)) {
        return Some(problem);
    }
    let has_subjects =
        WITH_SUBJECTS.iter().any(|known| covers(known, surface)) || surface.contains(['*', '?']);
    if !has_subjects && !covers(pattern, "*") && pattern != "?" {
        return Some(format!(
            "only \"*\" matches a call of {surface}; check that name, write a bare action, or use `shellTools`"
        ));
    }
    let compound = ["(", "{", "*", "if ", "for ", "while ", "until ", "case "]
        .iter()
        .any(|it| pattern.starts_with(it));
    let joins = [" | ", " && ", " || "].iter().any(|it| pattern.contains(it));
    (surface == "bash" && joins && !compound && !pattern.contains(['"', '\'', '(', '`'])).then(
        || "each command of a list or pipeline is matched alone; write a rule for each".into(),
    )
}

#[cfg(test)]
mod tests {
    use super::effect_problem;

    #[test]
    fn only_a_name_of_about_the_right_length_gets_a_suggestion() {
        assert!(effect_problem("git.comit").unwrap().ends_with("\"git.commit\"?"));
        let long = format!("gx.{}", "x".repeat(4 << 20));
        assert!(effect_problem(&long).unwrap().ends_with("a command's effects"));
    }
}
