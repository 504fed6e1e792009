//! Tries whether the card takes its route at all, and then whether it takes the user's own geometry.

use gpustream::internal::teledyne::adq7;
use gpustream::internal::{
    CardFamily, CardSettings, Geometry, Key, Kind, Result, Settings, card_holds_buffers,
};

use super::hardware::Hardware;
use super::report::{Report, Step};
use super::trial_settings::{self, GEOMETRY};

/// The multiple that an ADQ7's record lengths are assumed to need.
const ASSUMED_RECORD_MULTIPLE: usize = 32;

/// Reports on the firmware and the geometry. Returns `None` if the card takes no geometry on its route.
pub fn check(report: &mut Report, user: &Settings, hardware: &Hardware) -> Option<()> {
    let mut record_multiple = None;
    let tried = match CardSettings::new(user).family {
        CardFamily::Adq7 => find_record_multiple(user, hardware).map(|found| {
            record_multiple = Some(found);
        }),
        CardFamily::Adq3 => try_set_up(
            user,
            hardware,
            Geometry {
                channels: 1,
                ..GEOMETRY
            },
        ),
    };
    if let Err(failure) = tried {
        let step = match failure.kind {
            Kind::Library => Step::Sdk,
            Kind::Memory => Step::Bar1,
            _ => Step::Firmware,
        };
        report.failed(step, "set-up", &failure.text);
        return None;
    }
    report.ok("set-up", "the firmware and the SDK take this route");

    if let Some(multiple) = record_multiple {
        report_record_multiple(report, multiple);
    }
    match try_users_geometry(user, hardware) {
        Ok(()) => report.ok("geometry", "the card takes yours"),
        Err(failure) => {
            let step = if failure.kind == Kind::Memory {
                Step::Bar1
            } else {
                Step::Geometry
            };
            report.failed(step, "geometry", &failure.text);
        }
    }
    Some(())
}

fn try_set_up(user: &Settings, hardware: &Hardware, geometry: Geometry) -> Result<()> {
    let settings = trial_settings::for_trial(user, geometry)?;
    hardware.open_source(&settings).map(drop)
}

/// Finds the least power of two, from 32 up, whose multiples the card's set-up takes as record lengths.
fn find_record_multiple(user: &Settings, hardware: &Hardware) -> Result<usize> {
    let mut multiple = ASSUMED_RECORD_MULTIPLE;
    loop {
        // This is an odd multiple, so it is a multiple of no higher power of two.
        let record_len = (GEOMETRY.record_len - multiple).max(multiple);
        match try_set_up(
            user,
            hardware,
            Geometry {
                record_len,
                ..GEOMETRY
            },
        ) {
            Ok(()) => return Ok(multiple),
            Err(refusal) if refusal.kind == Kind::Card && multiple < GEOMETRY.record_len => {
                multiple *= 2
            }
            Err(failure) => return Err(failure),
        }
    }
}

fn report_record_multiple(report: &mut Report, multiple: usize) {
    const TOPIC: &str = "record length";
    if multiple == ASSUMED_RECORD_MULTIPLE {
        report.ok(TOPIC, &format!("a multiple of {multiple} is enough"));
    } else {
        let found = format!("it must be a multiple of {multiple}");
        report.advise(TOPIC, &found, "adq7_record_multiple", multiple);
    }
}

/// Sets the card up as the user's own stream would.
fn try_users_geometry(user: &Settings, hardware: &Hardware) -> Result<()> {
    if CardSettings::new(user).family == CardFamily::Adq7 {
        adq7::check_settings(user)?;
    }
    if !card_holds_buffers(user) {
        return hardware.open_source(user).map(drop);
    }
    // The SDK compares its sets of parameters, and allocates its buffers, only at a start. How long the card writes after
    // a stop is not known yet, so it gets a trigger that nothing fires.
    let mut settings = user.clone();
    trial_settings::set_card_key(&mut settings, "trigger", "software")?;
    for key in [Key::Adq7Edge, Key::Adq7Level] {
        settings.copy(key, &Settings::default());
    }
    let mut source = hardware.open_source(&settings)?;
    source.start()?;
    source.stop()
}
