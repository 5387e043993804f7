//! `ptxlit update` and `--update-tests`, with a real llc.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{self, Project, Ran};

const BARE: &str = include_str!("../../fixtures/update/pointers.ll");
/// What LLVM 22's update_llc_test_checks.py makes of `BARE`.
const GENERATED: &str = include_str!("../../fixtures/update/pointers.expected");

/// A project whose tests find LLVM's tools, with `test.ll` in it.
fn project(test: &str) -> Option<Project> {
    let project = Project::new();
    project.write("ptxlit.toml", format!("path = [{:?}]", support::llvm()?));
    project.write("test.ll", test);
    Some(project)
}

fn stale() -> String {
    GENERATED.replace("shl i32 %x, 1", "shl i32 %x, 2")
}

fn fresh() -> String {
    stale().replace("%r1, 1;", "%r1, 2;")
}

#[test]
fn new_checks_are_those_of_llvms_script_and_stay_on_a_second_pass() {
    let Some(project) = project(BARE) else { return };
    project
        .run(["update", "test.ll"])
        .exits(0)
        .says("`--new` starts them");
    assert_eq!(project.read("test.ll"), BARE);
    project
        .run(["update", "--new", "test.ll"])
        .exits(0)
        .says("1 updated");
    assert_eq!(project.read("test.ll"), GENERATED);
    project
        .run(["update", "--check", "."])
        .exits(0)
        .says("1 up to date");
    project.run(["."]).exits(0);
}

#[test]
fn check_and_diff_only_report() {
    let Some(project) = project(&stale()) else {
        return;
    };
    project
        .run(["update", "--check", "."])
        .exits(1)
        .says("stale test.ll");
    project
        .run(["update", "--diff", "."])
        .exits(1)
        .says("+; CHECK-NEXT:    shl.b32 %r2, %r1, 2;");
    assert_eq!(project.read("test.ll"), stale());
}

#[test]
fn line_endings_permissions_and_other_bytes_stay() {
    let Some(project) = project("") else { return };
    let as_saved = |text: String| {
        [text
            .replace('\n', "\r\n")
            .replace("address", "adresse réelle")
            .as_bytes()]
        .concat()
    };
    let path = project.write("a folder/my test.ll", as_saved(stale()));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    project.run(["update", "a folder"]).exits(0);
    assert_eq!(fs::read(&path).unwrap(), as_saved(fresh()));
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn a_test_that_cannot_be_regenerated_stays_as_it_was() {
    let cases = [
        (stale().replace("ret void", "ret"), "llc"),
        (format!("\u{feff}{}", stale()), "byte-order mark"),
        (
            stale().replace(",P32", "").replace(",P64,SPARE", ""),
            "`clear` would go unchecked",
        ),
        (
            stale().replace("sm_80", "sm_80 -asm-verbose=false"),
            "would check nothing",
        ),
        (
            stale().replace("--version 6", "--version 9"),
            "versions 1 to 6",
        ),
        (
            stale() + "define void @added() {\n  ret void\n}\n",
            "below the generated footer",
        ),
        (
            stale().replace("  %sum =", "; CHECK-NOT: st.local\n  %sum ="),
            "written by hand, and updating would delete it",
        ),
        (
            stale().replace("@clear", "@clear.all"),
            "no function named `clear.all`",
        ),
        (
            stale().replace("| FileCheck %s", "> %t && FileCheck %s < %t"),
            "no RUN line can generate its checks",
        ),
    ];
    for (test, message) in cases {
        let Some(project) = project(&test) else {
            return;
        };
        project
            .run(["update", "."])
            .exits(1)
            .says(message)
            .says("1 failed");
        assert_eq!(project.read("test.ll"), test);
    }
}

#[test]
fn every_function_gets_checks_however_the_one_before_it_ends() {
    let test = "; RUN: llc < %s -mtriple=nvptx64 | FileCheck %s
define void @a() { ret void }
define void @b() {
  ret void
} ; of b
define void @c() { ret void }
";
    let Some(project) = project(test) else { return };
    project.run(["update", "--new", "."]).exits(0);
    let updated = project.read("test.ll");
    let labels: Vec<_> = updated
        .lines()
        .filter(|line| line.contains("-LABEL"))
        .collect();
    assert_eq!(
        labels,
        ["a", "b", "c"].map(|name| format!("; CHECK-LABEL: {name}("))
    );
    project.run(["update", "--check", "."]).exits(0);
    project.run(["."]).exits(0);
}

#[test]
fn new_checks_are_not_started_where_they_would_do_harm_or_nothing() {
    let Some(project) = project(BARE) else { return };
    let run = "RUN: llc < %S/test.ll -mtriple=nvptx64 | FileCheck %s\n";
    for (name, test, status, message) in [
        ("other.ll", format!("; {run}"), 1, "would check nothing"),
        ("gen.py", format!("# {run}"), 0, "neither IR nor MIR"),
    ] {
        project.write(name, &test);
        project
            .run(["update", "--new", name])
            .exits(status)
            .says(message);
        assert_eq!(project.read(name), test);
    }
}

#[test]
fn a_second_generators_note_and_a_link_to_the_test_stay() {
    let note = "\n; NOTE: Assertions have been autogenerated by utils/update_test_checks.py\n";
    let noted = |text: String| text.replacen('\n', note, 1);
    let Some(project) = project(&noted(stale())) else {
        return;
    };
    let link = project.root().join("link.ll");
    std::os::unix::fs::symlink("test.ll", &link).unwrap();
    project.run(["update", "."]).exits(0);
    assert!(link.is_symlink());
    assert_eq!(project.read("test.ll"), noted(fresh()));
}

#[test]
fn the_lack_of_llc_is_said_once() {
    let project = Project::new();
    project.write("a.ll", GENERATED);
    project.write("b.ll", GENERATED);
    let mut command = project.command();
    let ran = Ran::of(command.args(["update", "."]).env("PATH", project.root()));
    ran.exits(1).says("2 failed").says("`--path`");
    assert_eq!(ran.stderr.matches("there is no llc").count(), 1);
}

#[test]
fn checks_from_elsewhere_are_left_alone() {
    let cases = [
        (
            stale().split_once('\n').unwrap().1.to_owned(),
            "written by hand",
        ),
        (
            stale().replace("update_llc_test", "update_test"),
            "come from update_test_checks.py",
        ),
        (
            stale().replace("-mcpu=sm_80", "-stop-after=finalize-isel"),
            "prints no PTX",
        ),
        (
            stale().replace("RUN: llc", "RUN: not llc"),
            "no RUN line pipes llc",
        ),
    ];
    for (test, message) in cases {
        let Some(project) = project(&test) else {
            return;
        };
        project
            .run(["update", "--new", "test.ll"])
            .exits(0)
            .says(message);
        assert_eq!(project.read("test.ll"), test);
    }
}

#[test]
fn the_options_in_the_note_choose_functions_and_lines() {
    let options = r#"UTC_ARGS: --function twice --filter "shl|ret;" --version 6"#;
    let Some(project) = project(
        &stale()
            .replace("UTC_ARGS: --version 6", options)
            .replace("[%rd1]", "[%old]"),
    ) else {
        return;
    };
    project.run(["update", "."]).exits(0);
    let test = project.read("test.ll");
    let checks =
        "; CHECK-LABEL: twice(\n; CHECK:    shl.b32 %r2, %r1, 2;\n; CHECK:    ret;\n  %sum";
    assert!(
        test.contains(options) && test.contains(checks) && test.contains("[%old]"),
        "{test}"
    );
}

#[test]
fn nothing_changes_between_disable_and_enable() {
    let fenced = |text: String| {
        text.replace("define i32", "; UTC_ARGS: --disable\ndefine i32")
            .replace("define internal", "; UTC_ARGS: --enable\ndefine internal")
    };
    let Some(project) = project(&fenced(stale()).replace("[%rd1]", "[%old]")) else {
        return;
    };
    project.run(["update", "."]).exits(0);
    // CHECK is left only in the fenced part, so it counts as unused.
    assert_eq!(
        project.read("test.ll"),
        fenced(stale()).replace("; SPARE:", "; CHECK: {{.*}}\n; SPARE:")
    );
}

#[test]
fn a_run_updates_the_failing_tests_and_tries_them_again() {
    let Some(project) = project(&stale()) else {
        return;
    };
    let by_hand = stale().split_once('\n').unwrap().1.to_owned();
    project.write("by-hand.ll", &by_hand);
    project
        .run(["--update-tests", "--show-fixed", "."])
        .exits(1)
        .says("FIXED: suite :: test.ll")
        .says("written by hand");
    assert_eq!(
        (project.read("test.ll"), project.read("by-hand.ll")),
        (fresh(), by_hand)
    );
}
