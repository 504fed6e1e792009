//! The flags of `gpustream check`, and the order of its steps.

use std::env::consts::{ARCH, OS};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::teledyne::adq7::{self, CalibrationBypass};
use gpustream::internal::teledyne::{self, Iommu, PreparedCard};
use gpustream::internal::{
    CardFamily, CardRoute, CardSettings, Key, Result, Settings, SourceKind, card_holds_buffers,
    version,
};

use super::hardware::Hardware;
use super::report::{Report, Step};
use super::trial_settings::{self, GEOMETRY, set_card_key};
use super::{assumptions, geometry, held_trials, prerequisites};
use crate::options;
use crate::output::print_line;

const AFTER_HELP: &str = "It streams the card's test pattern on the internal trigger, and provokes one overflow, \
    so close other programs that use the card. Give it the settings of your experiment, and it tries those too.\n\n\
    Exit status: 0 all is well, 10 SDK, 11 card, 12 firmware, 13 link, 14 GPU, 15 BAR1, 16 IOMMU, 17 gdrcopy, \
    18 no data came, 19 the card is not as assumed, 20 the card refuses your geometry.";

/// The keys that have a flag although they are not a card's own.
const GENERAL_KEYS: [&str; 7] = [
    "source",
    "device",
    "record_len",
    "nof_rec_line",
    "nof_lines_buf",
    "stream_channels",
    "watchdog_ms",
];

/// A card's keys that end so have no flag, since the trials choose the trigger and the signal themselves.
const TRIAL_KEY_ENDINGS: [&str; 6] = [
    "_trigger",
    "_edge",
    "_level",
    "_period",
    "_sample_skip",
    "_test_pattern",
];

fn has_flag(key: &str) -> bool {
    if key.starts_with("adq") {
        !TRIAL_KEY_ENDINGS.iter().any(|ending| key.ends_with(ending))
    } else {
        GENERAL_KEYS.contains(&key)
    }
}

pub fn command() -> Command {
    let sysfs = Arg::new("sysfs")
        .long("sysfs")
        .value_name("DIR")
        .default_value(Iommu::SYSFS)
        .help("Where sysfs is mounted.");
    let command = Command::new("check")
        .about("Checks the way from a Teledyne card to the device, and prints a report to send us")
        .after_help(AFTER_HELP)
        .arg(sysfs);
    options::with_settings(command, has_flag)
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let sysfs: &String = matches.get_one("sysfs").expect("the flag has a default");
    let mut settings = options::settings(matches)?;
    choose_source(&mut settings)?;
    if CardSettings::new(&settings).family == CardFamily::Adq7 {
        adq7::check_channels(&settings)?;
    }

    print_line(&format!("gpustream {} on {OS} {ARCH}", version()));
    let mut report = Report::new(&settings);
    if check_all(&mut report, &settings, Iommu::detect(sysfs))?.is_none() {
        report.not_tried("assumptions", "they need a card that can stream");
    }
    Ok(report.conclude())
}

/// Unless `source` names a card, this makes it name the family of the first card that the SDK lists, or else the ADQ7.
fn choose_source(settings: &mut Settings) -> Result<()> {
    if !SourceKind::new(settings).is_card() {
        settings.copy(Key::Source, &Settings::default());
        // A failure is reported when the card is opened.
        let products = teledyne::list_products(&CardSettings::of_unknown_family(settings));
        let family = products
            .unwrap_or_default()
            .into_iter()
            .find_map(|product| product.family());
        family
            .unwrap_or(CardFamily::Adq7)
            .supply_as_source(settings)?;
    }
    SourceKind::resolve(settings).map(drop)
}

/// Goes through the steps. Returns `None` if it does not get as far as the trials.
fn check_all(report: &mut Report, user: &Settings, iommu: Iommu) -> Result<Option<()>> {
    let card = prerequisites::check_card(report, user);
    let mut route = CardRoute::of_stream(user).unwrap_or(CardRoute::Peer);
    if route == CardRoute::Auto {
        let Some(card) = &card else {
            return Ok(None);
        };
        route = CardRoute::Peer;
        if let Some(obstacle) = prerequisites::obstacle_to_peer(card, user, iommu) {
            report.note(
                "route",
                &format!("auto takes host, since peer is not possible: {obstacle}"),
            );
            route = CardRoute::Host;
        }
    }
    report.set_route(route);
    let user = route.applied_to(user)?;

    // The device does not depend on the card, so it is reported even if the card has failed.
    let context = prerequisites::check_device(report, &user, iommu);
    let (Some(card), Some(context)) = (card, context) else {
        return Ok(None);
    };
    let hardware = Hardware { card, context };
    let can_stream = geometry::check(report, &user, &hardware);
    let tried = match can_stream {
        Some(()) => run_trials(report, &user, &hardware),
        None => Ok(()),
    };
    let restored = end_test_pattern(&user, &hardware);
    // A card that takes no set-up has had its failure reported.
    if let (Err(failure), Some(())) = (tried.and(restored), can_stream) {
        report.failed(Step::Streaming, "streaming", &failure.text);
    }
    Ok(can_stream)
}

fn run_trials(report: &mut Report, user: &Settings, hardware: &Hardware) -> Result<()> {
    let mut bypass = None;
    if CardSettings::new(user).family == CardFamily::Adq7 {
        bypass = Some(CalibrationBypass::new(&hardware.card)?);
    }
    let tried = if card_holds_buffers(user) {
        held_trials::run(report, user, hardware)
    } else {
        assumptions::run(report, user, hardware)
    };
    let restored = bypass.as_mut().map_or(Ok(()), CalibrationBypass::restore);
    tried.and(restored)
}

/// Makes the card send its signal again, on every input that a trial has used.
fn end_test_pattern(user: &Settings, hardware: &Hardware) -> Result<()> {
    let mut geometry = user.geometry()?;
    geometry.record_len = GEOMETRY.record_len;
    let mut settings = trial_settings::for_trial(user, geometry)?;
    set_card_key(&mut settings, "test_pattern", "off")?;
    PreparedCard::configure(hardware.card.clone(), &mut settings).map(drop)
}
