//! The memory budget, and limits on threads.

use crate::*;

#[test]
fn a_budget_that_is_too_small_for_any_run_is_wrong_usage() {
    let s = with_files(&[("in/a", "a\n")]);
    for job in ["-path in -opath out", "copy in out"] {
        s.run(&format!("{job} --memory 8"))
            .exits(2)
            .says("at least 32 MB");
        s.ok(&format!("{job} --memory 32"));
    }
}

#[test]
fn a_row_over_the_budget_fails_by_name_with_the_size_that_it_needs() {
    let s = with_files(&[("in/small.csv", "id,text\n1,a\n")]);
    s.write(
        "in/wide.csv",
        format!("id,text\n2,b\n3,\"{}\"\n", "x".repeat(20 << 20)),
    );
    let job = "-path in -opath out --header yes";
    s.run(&format!("{job} --memory 32"))
        .exits(1)
        .says("wide.csv")
        .says("needs --memory");
    assert_eq!(s.lines("out"), ["1,a", "id,text"]);
    s.ok(job).says("Packed 1 file");
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_a_limit_on_threads_is_no_panic() {
    let s = Scratch::new();
    add_table(&s, 8, 1, 1);
    s.shell("cp $(command -v combiner) .; chmod 755 .; chown -R 65533 .")
        .exits(0);
    for limit in [2, 12] {
        let ran = s.shell(&format!(
            "setpriv --reuid 65533 --regid 65533 --clear-groups prlimit --nproc={limit} \
             ./combiner -path t -a -opath out --threads 8"
        ));
        match ran.status {
            Some(0) => assert_eq!(s.rows("out"), s.rows("t")),
            _ => drop(ran.exits(1).says("cannot start threads")),
        }
    }
}
