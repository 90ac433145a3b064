//! Stream capture, and graphs whose nodes are turned off.

use super::{replayer, tool};
use crate::support::{Output, Report};

const BEGIN: &str = "useStream:0:0:5 cuStreamBeginCapture_v2";
const WORK: &str = "cuMemAllocAsync:0:0:4096 cuMemcpyHtoDAsync_v2:0:0:7 cuMemFreeAsync";
const END: &str = "useStream:0:0:5 cuStreamEndCapture";
const ON_ANOTHER: &str = "useStream:0:0:6";
const RECORD: &str = "cuEventRecord:0:0:9";
const WAIT: &str = "cuStreamWaitEvent:0:0:9";
const COPYING_GRAPH: &str = "cuGraphInstantiateWithFlags:0:0:2";

struct Case {
    name: &'static str,
    calls: &'static [&'static str],
    allocs: u64,
    copied: u64,
}

const fn case(name: &'static str, calls: &'static [&'static str], allocs: u64, copied: u64) -> Case {
    Case { name, calls, allocs, copied }
}

const CASES: [Case; 12] = [
    case("captured", &[BEGIN, WORK, END], 0, 0),
    case("captured and launched", &[BEGIN, WORK, END, "cuGraphLaunch"], 1, 0),
    case("after the capture", &[BEGIN, END, WORK], 1, 7),
    case("after an invalidated capture", &[BEGIN, "cuStreamEndCapture:0:901", WORK], 1, 7),
    case("after a refused capture", &["useStream:0:0:5 cuStreamBeginCapture_v2:0:900", WORK], 1, 7),
    case("beside the capture", &[BEGIN, ON_ANOTHER, WORK, END], 1, 7),
    case("joined", &[BEGIN, RECORD, ON_ANOTHER, WAIT, WORK, END], 0, 0),
    case("after joining", &[BEGIN, RECORD, ON_ANOTHER, WAIT, END, ON_ANOTHER, WORK], 1, 7),
    case("event used again", &[BEGIN, RECORD, ON_ANOTHER, RECORD, WAIT, WORK, END], 1, 7),
    case("legacy stream", &["cuStreamBeginCapture_v2_ptsz", WORK, "cuStreamEndCapture_ptsz"], 1, 7),
    case("turned off", &[COPYING_GRAPH, "cuGraphNodeSetEnabled:0:0:0", "cuGraphLaunch:0:0:2"], 0, 20),
    case(
        "turned on again",
        &[COPYING_GRAPH, "cuGraphNodeSetEnabled:0:0:0 cuGraphNodeSetEnabled:0:0:1", "cuGraphLaunch:0:0:2"],
        0,
        120,
    ),
];

#[test]
fn work_counts_when_it_runs_and_not_when_it_is_captured() {
    let entry = |Case { name, calls, .. }: &Case| {
        format!("[[entry]]\nname = '{name}'\ncall = 'script.run()'\nenv.CALLS = '{}'\n", calls.join(" "))
    };
    let project = replayer(&CASES.iter().map(entry).collect::<String>());
    let report: Report = Output::of(&mut tool(&project, &["check", "--format=json"])).exits(1).json();
    for Case { name, allocs, copied, .. } in CASES {
        let device = report.device(name);
        let figures = (device.allocs.unwrap().max, device.copied_bytes.unwrap().max, device.leaked_bytes);
        assert_eq!(figures, (allocs, copied, Some(0)), "{name}");
    }
}
