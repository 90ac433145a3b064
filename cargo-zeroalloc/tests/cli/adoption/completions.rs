//! The Bash script, called the way Bash calls it.

use crate::support::{Output, Project};

/// Completes the last word of its arguments, with a stand-in for Cargo's own script.
const PRESS_TAB: &str = r#"
_cargo() { COMPREPLY=(from-cargo); }
complete -F _cargo cargo
source ./script.bash
source ./script.bash
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
[[ $(complete -p "$1") =~ -F\ ([^ ]+) ]]
"${BASH_REMATCH[1]}" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
echo -n "${COMPREPLY[*]}"
"#;

#[test]
fn bash_completes_this_command_and_leaves_the_others_to_cargo() {
    let project = Project::empty();
    project.write("script.bash", project.run(&["completions", "bash"]).exits(0).stdout);
    for (line, offered) in [
        ("cargo zeroalloc ble", "bless"),
        ("cargo zeroalloc check --deny-s", "--deny-slack"),
        ("cargo +nightly zeroalloc check --color al", "always"),
        ("cargo-zeroalloc list --exa", "--exact"),
        ("cargo build --rel", "from-cargo"),
        ("cargo zeroalloc", "from-cargo"),
    ] {
        let pressed =
            Output::of(project.program("bash").args(["-c", PRESS_TAB, "bash"]).args(line.split(' ')));
        assert_eq!(pressed.exits(0).stdout, offered, "{line}");
    }
}
