//! `gpustream check`: goes from the SDK to the GPU, and then tries what is only assumed of the card.

mod bench;
mod machine;
mod trials;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{
    DeviceSettings, Key, MemoryKind, Result, Settings, SourceContext, open_device, teledyne,
    version,
};

use crate::{options, say};

/// The exit status for the first step that fails.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Sdk = 10,
    Card,
    Firmware,
    Link,
    Gpu,
    Bar1,
    Iommu,
    Gdrcopy,
    Streaming,
    Assumption,
}

/// The report, printed as it grows, since a trial might hang the machine.
#[derive(Default)]
pub struct Report {
    first_failure: Option<Step>,
    advice: Vec<String>,
}

impl Report {
    pub fn line(&self, outcome: &str, topic: &str, text: &str) {
        say(&format!("{outcome:<10}{topic:<17}{text}"));
    }

    pub fn fail(&mut self, step: Step, topic: &str, text: &str) {
        self.first_failure.get_or_insert(step);
        self.line("FAILED", topic, text);
    }

    /// Reports a step. `describe` says what was found.
    fn step<T>(
        &mut self,
        step: Step,
        topic: &str,
        outcome: Result<T>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match &outcome {
            Ok(found) => self.line("ok", topic, &describe(found)),
            Err(failure) => self.fail(step, topic, &failure.text),
        }
        outcome.ok()
    }

    /// The card is not as assumed. That is a failure unless `settings` already say what `advice` does.
    pub fn differs(
        &mut self,
        topic: &str,
        found: &str,
        advice: Option<(&str, String)>,
        settings: &Settings,
    ) {
        let Some((name, value)) = advice else {
            return self.line(
                "DIFFERS",
                topic,
                &format!("{found}; gpustream copes with that"),
            );
        };
        let followed =
            gpustream::internal::find_setting(name).and_then(|setting| settings.given(setting.key));
        let followed = followed.is_some_and(|given| given.to_string() == value);
        self.line(
            "DIFFERS",
            topic,
            &format!(
                "{found}; set {name}={value}{}",
                if followed { ", as you have" } else { "" }
            ),
        );
        if !followed {
            self.first_failure.get_or_insert(Step::Assumption);
            self.advice.push(format!("{name}={value}"));
        }
    }
}

pub fn command() -> Command {
    let command = Command::new("check")
        .about("Checks the way from an ADQ7 to the GPU, and prints a report to send us")
        .after_help(
            "It streams the card's test pattern on the internal trigger, and provokes one overflow, so close other programs \
             that use the card.\n\nExit status: 0 all is well, 10 SDK, 11 card, 12 firmware, 13 link, 14 GPU, 15 BAR1, \
             16 IOMMU, 17 gdrcopy, 18 no data came, 19 a setting is advised.",
        )
        .arg(Arg::new("sysfs").long("sysfs").value_name("DIR").default_value("/sys").help("Where sysfs is mounted."));
    let shape = [
        "device",
        "record_len",
        "nof_rec_line",
        "nof_lines_buf",
        "stream_channels",
        "watchdog_ms",
    ];
    let ours = [
        "trigger",
        "edge",
        "level",
        "period",
        "sample_skip",
        "test_pattern",
    ];
    options::with_settings(command, |name| {
        shape.contains(&name)
            || name
                .strip_prefix("adq7_")
                .is_some_and(|rest| !ours.contains(&rest))
    })
}

fn examine(report: &mut Report, settings: &Settings, sysfs: &str) -> Option<()> {
    let sdk = report.step(
        Step::Sdk,
        "SDK",
        teledyne::Sdk::load(&settings.text(Key::Adq7Library)),
        |sdk| sdk.file.clone(),
    );
    let card = sdk.and_then(|sdk| {
        report.step(
            Step::Card,
            "card",
            teledyne::Card::open(sdk, settings),
            |card| format!("ADQ7 {}", card.serial()),
        )
    });
    match card.as_ref().map(|card| card.link()) {
        Some((lanes @ 8.., generation @ 3..)) => report.line("ok", "link", &format!("PCIe {generation} x{lanes}")),
        Some((lanes, generation)) => report.fail(
            Step::Link,
            "link",
            &format!(
                "PCIe {generation} x{lanes} cannot carry 7 GB/s; move the card to a PCIe 3 slot with 8 lanes or more"
            ),
        ),

        None => {}
    }

    let gpu = open_device(&DeviceSettings::new(settings))
        .and_then(|device| teledyne::check_device(&device).map(|()| device));
    let device = report.step(Step::Gpu, "GPU", gpu, |device| {
        format!("{} ({})", device.info().name, device.info().model)
    });
    // A card that writes through a translating IOMMU hits memory that is not ours, so nothing is tried behind one.
    let untranslated = machine::iommu(report, sysfs);
    let context = SourceContext {
        device: device?,
        wakeup: Arc::default(),
        heartbeat: Arc::default(),
        diagnostics: Arc::default(),
    };
    let nvidia = context.device.info().kind == MemoryKind::Cuda;
    if nvidia {
        report.step(
            Step::Gdrcopy,
            "gdrcopy",
            teledyne::Gdrcopy::open(&settings.text(Key::Adq7Gdrcopy)),
            |_| "the vendor's fork".into(),
        )?;
    }
    let room = |bytes: &usize| format!("room for two slots of {bytes} bytes");
    report.step(
        Step::Bar1,
        if nvidia { "BAR1" } else { "aperture" },
        teledyne::check_room(settings, &context),
        room,
    )?;

    let card = card?;
    let multiple = report.step(
        Step::Firmware,
        "firmware",
        bench::record_multiple(&card, settings, &context),
        |_| "peer-to-peer".into(),
    )?;
    untranslated.then_some(())?;
    if let Err(failure) = trials::run(report, &card, settings, &context, multiple) {
        report.fail(Step::Streaming, "streaming", &failure.text);
    }
    Some(())
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let (mut report, mut settings) = (Report::default(), options::settings(matches)?);
    settings.set("source", "adq7")?;
    say(&format!(
        "gpustream {} on {} {}\n ",
        version(),
        std::env::consts::OS,
        std::env::consts::ARCH
    ));
    if examine(
        &mut report,
        &settings,
        matches
            .get_one::<String>("sysfs")
            .map_or("/sys", String::as_str),
    )
    .is_none()
    {
        report.line(
            "not tried",
            "assumptions",
            "they need a card that can stream",
        );
    }
    report.advice.sort();
    report.advice.dedup();
    match (report.first_failure, report.advice.join(" ")) {
        (None, _) => say("\nAll that could be tried is well."),
        (_, advice) if advice.is_empty() => {
            say("\nCure the first failure and check again, or send us this report.")
        }
        (_, advice) => say(&format!(
            "\nAdvised settings: {advice}\nPlease send us this report."
        )),
    }
    Ok(report
        .first_failure
        .map_or(ExitCode::SUCCESS, |step| ExitCode::from(step as u8)))
}
