//! The shell's own syntax and state.

use crate::world::{check_effects, findings};
use serde_json::json;

const LOSES: &str = "file.delete-unsaved";

#[test]
fn text_is_not_a_command() {
    let texts = [
        "echo 'rm notes.txt' \"\\$(rm notes.txt)\" # rm notes.txt",
        "cat <<'EOF'\n$(rm notes.txt)\nEOF",
        "echo \"$(cat <<'EOF'\n1) a 7\" panel; rm notes.txt\nEOF\n)\"",
        "echo $(case x in x) echo a;; esac) é $((1 + (2 * 3)))",
        "",
    ];
    check_effects(&texts.map(|text| (text, "read")));
}

#[test]
fn a_command_is_found_wherever_it_stands() {
    let places = [
        "echo ${x:-$(rm notes.txt)}",
        "echo \"${x:-'$(rm notes.txt)'}\"",
        "echo $(( $(rm notes.txt) ))",
        "echo `echo \\`rm notes.txt\\``",
        "cat <<EOF\n`rm notes.txt`\nEOF",
        "cat < <(rm notes.txt)",
        "[[ -n $(rm notes.txt) ]]",
        "case $(rm notes.txt) in *) ;; esac",
        "a[$(rm notes.txt)]=1",
        "a=(x $(rm notes.txt))",
        "export A=$(rm notes.txt)",
        "for ((i = 0; i < 3; i++)); do rm notes.txt; done",
        "exit; rm notes.txt",
        "! time rm notes.txt &",
        "$'\\x72m' notes.t{x,y}t",
        "r\\\nm note?.[s-u]xt",
        "RM notes.txt",
        "a=(x\u{a0}#$(rm notes.txt)\n)",
        "rm ['*'-z]otes.txt",
        "rm ['!'n]otes.txt",
        "rm [!a'-'z]otes.txt",
        "rm [[:n]otes.tx[t]",
    ];
    check_effects(&places.map(|text| (text, LOSES)));
}

#[test]
fn every_path_through_a_script_counts() {
    check_effects(&[
        ("cd build; rm -rf *", "change"),
        ("cd missing && rm -rf *", "change"),
        ("cd missing || exit; rm -rf *", "change"),
        ("cd missing; rm -rf *", LOSES),
        ("rm -rf build; cd build; rm -rf *", LOSES),
        ("cd build & rm -rf *", LOSES),
        ("cd build | cat; rm -rf *", LOSES),
        ("cd build; cd -; rm -rf *", LOSES),
        ("pushd build; popd; rm -rf *", LOSES),
        ("cd $DIR && rm x", "file.unresolved-delete"),
        ("d=drafts; test -f x && d=build; rm -rf $d", LOSES),
        ("d=drafts; d=build rm -rf $d", LOSES),
        ("d=drafts; (d=build); rm -rf $d", LOSES),
        ("for d in drafts build; do x=$d; break; done; rm -rf $x", LOSES),
        ("d=build; while true; do rm -rf $d; d=drafts; done", "file.unresolved-delete"),
        ("d=build; read d; rm -rf $d", "file.unresolved-delete"),
        ("d=drafts; f() { local d=build; }; f; rm -rf $d", LOSES),
        ("f() { rm -rf \"$1\"; }; f build", "change"),
        ("f() { rm -rf \"$@\"; }; f build drafts", LOSES),
        ("false && rm() { :; }; rm notes.txt", LOSES),
        ("a=(build drafts); rm -rf \"${a[@]}\"", LOSES),
        ("x='build drafts'; rm -rf $x", LOSES),
        ("x='build drafts'; rm -rf \"$x\"", "change"),
        ("IFS=,; x=build,drafts; rm -rf $x", "file.unresolved-delete"),
        ("f=notes.md; rm ${f%.md}.txt", LOSES),
        ("e=; rm -rf $e/", "file.wipe"),
        ("shopt -s dotglob; cat *env", "secret.file"),
    ]);
}

#[test]
fn what_cannot_be_read_with_confidence_is_opaque() {
    let texts = [
        "echo \"a",
        "ls |",
        "echo $(ls",
        "ls\0",
        "cat <<EOF\nEOF \n'\nEOF\nls '",
        "echo ${x@P}",
        "echo >",
        "a=(x\r#$(ls)\n)",
        "a['$(ls)']=1",
        "a=(['$(ls)']=1)",
        "echo ${a['$(ls)']}",
        "echo ${x:'`ls`'}",
        "cat <\nls",
        "cat <<;\nls",
    ];
    check_effects(&texts.map(|text| (text, "shell.unreadable")));
    check_effects(&[("declare -a x='($(ls))'", "shell.unknown-code")]);
}

#[test]
fn passing_a_limit_is_an_error_that_names_it() {
    let error = |command: &str| findings(&json!({}), command).unwrap_err();
    assert!(error(&"x".repeat((1 << 20) + 1)).contains("1 MiB"));
    assert!(error(&"ls\n".repeat(20_001)).contains("20000 commands"));
    assert!(error(&format!("x=aaaaaaaa; {}", "x=$x$x$x$x; ".repeat(20))).contains("16 MiB"));
    assert!(error(&format!("{}ls", "nice ".repeat(200))).contains("nests"));
}

#[test]
fn a_substitution_in_place_of_a_name_is_not_taken_for_the_process_id() {
    let hidden =
        ["echo ${$(rm notes.txt)}", "echo \"${#$(rm notes.txt)}\"", "echo ${$(rm notes.txt)#a}"];
    check_effects(&hidden.map(|text| (text, "opaque")));
    check_effects(&[("echo ${$} ${x:-(a)}", "read")]);
}
