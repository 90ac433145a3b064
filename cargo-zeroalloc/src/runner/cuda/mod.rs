//! Whether this machine can run a device entry, and with which probe.

mod cupti;
pub mod survey;

use crate::compile::Skips;
use crate::runner::Failed;
use crate::support::process;
use anyhow::Result;
use std::collections::BTreeMap;
use survey::Survey;
use zeroalloc_config::Entry;
use zeroalloc_harness::protocol::{DriverCall, Failure, Probing};

/// What to do with entries that need a GPU.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Policy {
    /// Run device entries where there is a GPU, and skip them elsewhere
    #[default]
    Auto,
    /// A skip is exit status 2
    Require,
    /// Never run device entries
    Skip,
}

/// An entry's `env`, which can hide GPUs or lead to another driver.
type Environment = BTreeMap<String, String>;

/// What is known of this machine's GPUs, found once for each environment.
pub struct Gpus {
    policy: Policy,
    surveys: BTreeMap<Environment, Survey>,
    choices: BTreeMap<Environment, Choice>,
}

impl Gpus {
    pub fn new(policy: Policy) -> Self {
        Self { policy, surveys: BTreeMap::new(), choices: BTreeMap::new() }
    }

    pub fn skips(&mut self, entries: &[&Entry]) -> Result<Skips> {
        let mut skips = Skips::new();
        for entry in entries {
            if let Some(reason) = self.skip_reason(entry)? {
                skips.insert(entry.name.clone(), reason);
            }
        }
        Ok(skips)
    }

    pub fn skip_reason(&mut self, entry: &Entry) -> Result<Option<String>> {
        Ok(match (&entry.device, self.policy) {
            (None, _) => None,
            (Some(_), Policy::Skip) => Some("`--device skip` leaves device entries out".to_owned()),
            (Some(_), _) => self.survey(entry)?.err(),
        })
    }

    fn survey(&mut self, entry: &Entry) -> Result<Survey> {
        if !self.surveys.contains_key(&entry.env) {
            self.surveys.insert(entry.env.clone(), survey::driver(&entry.env)?);
        }
        Ok(self.surveys[&entry.env].clone())
    }

    /// The probe for this entry. `trial` lets one prove itself in one of the entry's binaries.
    pub fn choice(&mut self, entry: &Entry, trial: impl Fn(Probing) -> Result<()>) -> Result<Choice> {
        let environment = &entry.env;
        if !self.choices.contains_key(environment) {
            let driver_major = self.survey(entry)?.map_or(0, |driver| driver.major_version);
            self.choices.insert(environment.clone(), choose(environment, driver_major, trial)?);
        }
        Ok(self.choices[environment].clone())
    }
}

/// The probe that a machine gets, and where it falls short.
#[derive(Clone)]
pub struct Choice {
    pub probing: Probing,
    pub driver_major: u32,
    /// With the coarse probe: what was wrong with each CUPTI.
    pub refusals: Vec<String>,
    /// With CUPTI: the driver's functions that count, and are too new for it.
    pub unseen: Vec<String>,
}

/// Of the CUPTI libraries that prove themselves, the first that misses the fewest functions. Each is tried
/// in a process of its own, because it cannot be unloaded and an unfit one may crash.
fn choose(
    environment: &Environment,
    driver_major: u32,
    trial: impl Fn(Probing) -> Result<()>,
) -> Result<Choice> {
    let (mut refusals, mut working) = (Vec::new(), Vec::new());
    for library in cupti::candidates(environment, driver_major) {
        let probing = Probing::Cupti(library.to_string_lossy().into_owned());
        let error = match trial(probing.clone()).and_then(|()| survey::unseen_by(&library, environment)) {
            Ok(unseen) => {
                let choice = Choice { probing, driver_major, refusals: Vec::new(), unseen };
                if choice.unseen.is_empty() {
                    return Ok(choice);
                }
                working.push(choice);
                continue;
            }
            Err(error) => error,
        };
        process::stop_if_interrupted()?;
        // Another library may mend a crash or a blind CUPTI, but no other failure.
        if let Some(Failed { failure, .. }) = error.downcast_ref()
            && !matches!(failure, Failure::CuptiBlind(_))
        {
            return Err(error);
        }
        refusals.push(format!("{}: {error:#}", library.display()));
    }
    if let Some(best) = working.into_iter().min_by_key(|choice| choice.unseen.len()) {
        return Ok(best);
    }
    trial(Probing::Coarse)?;
    Ok(Choice { probing: Probing::Coarse, driver_major, refusals, unseen: Vec::new() })
}

/// The entry's `expect`, in the protocol's terms.
pub fn expected_driver_calls(entry: &Entry) -> Option<Vec<DriverCall>> {
    let calls = entry.device.as_ref()?.expect.as_ref()?;
    Some(calls.iter().map(|call| DriverCall { name: call.name.clone(), bytes: call.bytes }).collect())
}
