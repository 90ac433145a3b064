//! Each scenario that was recorded on real hardware.

use super::{replayer, tool};
use crate::support::{Output, Report, Spread, Status, assert_has, repository};
use serde::Deserialize;

#[derive(Deserialize)]
struct Scenario {
    scenario: String,
    per_call: PerCall,
    over_100_calls: Coarse,
}

#[derive(Deserialize)]
struct PerCall {
    device_allocs: u64,
    rust_allocs: u64,
    driver_calls: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    api: String,
    id: u32,
    status: u32,
    #[serde(default)]
    bytes: u64,
}

#[derive(Deserialize)]
struct Coarse {
    mem_get_info_drop: u64,
    pool_used_growth: u64,
    pool_high_water_growth: u64,
}

impl Scenario {
    fn entry(&self) -> String {
        let call = |Call { api, id, status, bytes }: &Call| format!("{api}:{id}:{status}:{bytes} ");
        let calls: String = self.per_call.driver_calls.iter().map(call).collect();
        let (name, boxes) = (&self.scenario, self.per_call.rust_allocs);
        format!(
            "[[entry]]\nname = \"{name}\"\ncall = \"script.run()\"\nbudget = \"none\"\nenv = {{ CALLS = \"{calls}\", BOXES = {boxes} }}\n"
        )
    }

    /// Allocations and their bytes in one call.
    fn allocated(&self) -> (u64, u64) {
        let successful = self.per_call.driver_calls.iter().filter(|call| call.status == 0);
        match self.scenario.as_str() {
            // The recording has no size for the array of 64 by 64 floats, and no callback shows a graph's node.
            "rt_array" => (1, 64 * 64 * 4),
            "rt_graph" => (1, 4096),
            _ => (
                self.per_call.device_allocs,
                successful.filter(|call| !call.api.contains("Memcpy")).map(|call| call.bytes).sum(),
            ),
        }
    }

    fn sum(&self, part_of_name: &str, figure: fn(&Call) -> u64) -> u64 {
        self.per_call.driver_calls.iter().filter(|call| call.api.contains(part_of_name)).map(figure).sum()
    }
}

#[test]
fn the_exact_probe_gets_every_scenario_right_and_the_coarse_one_passes_none() {
    let recording =
        std::fs::read_to_string(repository().join("cargo-zeroalloc/tests/fixtures/cuda/recorded.jsonl"))
            .unwrap();
    let scenarios: Vec<Scenario> =
        recording.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(scenarios.len(), 29);
    let project = replayer(&scenarios.iter().map(Scenario::entry).collect::<String>());
    let check = || tool(&project, &["check", "--format=json"]);

    let report: Report = Output::of(&mut check()).exits(1).json();
    let each_call = |figure| Some(Spread { total: 100 * figure, max: figure });
    for scenario in &scenarios {
        let name = &scenario.scenario;
        let (entry, device, (allocs, bytes)) =
            (report.entry(name), report.device(name), scenario.allocated());
        assert_eq!(
            (device.probe.as_str(), device.allocs, device.bytes),
            ("cupti", each_call(allocs), each_call(bytes)),
            "{name}"
        );
        assert_eq!(device.syncs, each_call(scenario.sum("Synchronize", |_| 1)), "{name}");
        assert_eq!(device.copied_bytes, each_call(scenario.sum("Memcpy", |call| call.bytes)), "{name}");
        let (leaked, frees) = if name.contains("leak") { (100 * bytes, 0) } else { (0, allocs) };
        assert_eq!((device.leaked_bytes, device.frees), (Some(leaked), each_call(frees)), "{name}");
        assert_eq!(entry.status, if allocs == 0 { Status::Pass } else { Status::Fail }, "{name}");

        // Neither CUPTI's two requests per launch nor the driver's four per allocation are the entry's.
        assert_eq!(Some(entry.host().allocs), each_call(scenario.per_call.rust_allocs), "{name}");
        assert_eq!(device.driver_mallocs, Some(400 * scenario.per_call.device_allocs), "{name}");
        for site in &device.sites {
            assert_eq!(site.place(), project.place_of("src/lib.rs", "// the driver call"), "{name}");
        }
    }
    for (name, kind, cause) in [
        ("rt_pitch", "device", "device-alloc"),
        ("rt_malloc_async", "stream-ordered", "device-stream-ordered"),
        ("rt_managed", "managed", "device-managed"),
        ("rt_host", "pinned-host", "device-pinned"),
        ("rt_array", "array", "device-array"),
        ("vmm_2m", "virtual", "device-virtual"),
        ("rt_graph", "graph", "device-graph"),
    ] {
        let device = report.device(name);
        assert_eq!(
            (Vec::from_iter(device.by_kind.keys()), device.sites[0].cause.as_str()),
            (vec![&kind.to_owned()], cause)
        );
    }
    assert_has(
        &report.entry("failed_alloc").notes[0],
        &["cuMemAlloc", "CUDA_ERROR_OUT_OF_MEMORY", "100 times"],
    );

    let coarse: Report = Output::of(check().env("ZEROALLOC_CUPTI", project.path("old"))).exits(1).json();
    for Scenario { scenario: name, over_100_calls: seen, .. } in &scenarios {
        let was_seen = seen.mem_get_info_drop + seen.pool_used_growth + seen.pool_high_water_growth > 0;
        assert_eq!(
            coarse.entry(name).status,
            if was_seen { Status::Fail } else { Status::Skipped },
            "{name}"
        );
        assert_eq!((coarse.device(name).probe.as_str(), coarse.device(name).allocs), ("coarse", None));
    }
    assert_has(coarse.entry("nothing").message.as_ref().unwrap(), &["nvidia-cuda-cupti", "ZEROALLOC_CUPTI"]);
    assert_has(
        &coarse.entry("nothing").notes[0],
        &["old/libcupti.so.13", "missed a deliberate stream-ordered allocation"],
    );
}
