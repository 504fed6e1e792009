//! `Report`: the lines that `gpustream check` prints, its advice, and its exit status.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::process::ExitCode;

use gpustream::internal::{CardRoute, Result, Settings, find_setting};

use crate::output::print_line;

/// A step of the check. The number of the first step that fails is the exit status.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Sdk = 10,
    Card = 11,
    Firmware = 12,
    Link = 13,
    Gpu = 14,
    Bar1 = 15,
    Iommu = 16,
    Gdrcopy = 17,
    Streaming = 18,
    Assumption = 19,
    Geometry = 20,
}

fn print_row(outcome: &str, topic: &str, text: &str) {
    print_line(&format!("{outcome:<10}{topic:<17}{text}"));
}

/// The report. Each line is printed at once, since a trial might hang the machine.
pub struct Report<'a> {
    /// The user's settings, which may follow some of the advice already.
    settings: &'a Settings,
    /// The route that is checked.
    route: CardRoute,
    first_failure: Option<Step>,
    /// The settings that the user should add, each as `key=value`.
    advice: BTreeSet<String>,
}

impl<'a> Report<'a> {
    pub fn new(settings: &'a Settings) -> Report<'a> {
        Report {
            settings,
            route: CardRoute::Auto,
            first_failure: None,
            advice: BTreeSet::new(),
        }
    }

    /// Says which route is checked.
    pub fn set_route(&mut self, route: CardRoute) {
        self.route = route;
        let name = match route {
            CardRoute::Host => "host: the records pass through host memory",
            _ => "peer: the card writes to the GPU",
        };
        self.ok("route", name);
    }

    pub fn ok(&self, topic: &str, text: &str) {
        print_row("ok", topic, text);
    }

    pub fn note(&self, topic: &str, text: &str) {
        print_row("note", topic, text);
    }

    pub fn not_tried(&self, topic: &str, text: &str) {
        print_row("not tried", topic, text);
    }

    pub fn failed(&mut self, step: Step, topic: &str, text: &str) {
        self.first_failure.get_or_insert(step);
        print_row("FAILED", topic, text);
    }

    /// Returns the value in `outcome`. If there is an error instead, reports that `step` has failed.
    pub fn require<T>(&mut self, step: Step, topic: &str, outcome: Result<T>) -> Option<T> {
        match outcome {
            Ok(value) => Some(value),
            Err(failure) => {
                self.failed(step, topic, &failure.text);
                None
            }
        }
    }

    /// Reports that the card is not as assumed, in a way that needs no setting.
    pub fn differs_harmlessly(&self, topic: &str, found: &str) {
        print_row(
            "DIFFERS",
            topic,
            &format!("{found}; gpustream copes with that"),
        );
    }

    /// Reports that the card is not as assumed, and advises `key=value`. That is a failure unless the user has set it.
    pub fn advise(&mut self, topic: &str, found: &str, key: &str, value: impl Display) {
        let advice = format!("{key}={value}");
        if self.user_has_set(key, &value.to_string()) {
            print_row(
                "DIFFERS",
                topic,
                &format!("{found}; set {advice}, as you have"),
            );
        } else {
            print_row("DIFFERS", topic, &format!("{found}; set {advice}"));
            self.first_failure.get_or_insert(Step::Assumption);
            self.advice.insert(advice);
        }
    }

    /// Reports that the card is not as assumed, and that no setting makes its samples right.
    ///
    /// That is always a failure. The advice only keeps gpustream from calling the samples verified.
    pub fn differs_incurably(&mut self, topic: &str, found: &str) {
        self.advise(topic, found, "adq7_verify", 0);
        self.first_failure.get_or_insert(Step::Assumption);
    }

    fn user_has_set(&self, key: &str, value: &str) -> bool {
        let given = find_setting(key).and_then(|setting| self.settings.given(setting.key));
        given.is_some_and(|given| given.to_string() == value)
    }

    /// Prints what the user should do next, and returns the exit status.
    pub fn conclude(self) -> ExitCode {
        let Some(failed_step) = self.first_failure else {
            print_line("\nAll that could be tried is well.");
            return ExitCode::SUCCESS;
        };
        let concerns_any_route = matches!(failed_step, Step::Sdk | Step::Card | Step::Link);
        if self.route == CardRoute::Peer && !concerns_any_route {
            print_line(
                "\nIf this route cannot be made to work, adq_route=host may: check again with --adq-route host.",
            );
        }
        if self.advice.is_empty() {
            print_line("\nCure the first failure and check again, or send us this report.");
        } else {
            let advice = Vec::from_iter(self.advice).join(" ");
            print_line(&format!(
                "\nAdvised settings: {advice}\nPlease send us this report."
            ));
        }
        ExitCode::from(failed_step as u8)
    }
}
