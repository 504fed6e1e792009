//! Sends the clock, the bias, the trigger and the test pattern to an ADQ7, and asks it about its signal.

use std::time::Duration;

use super::limits::INPUTS;
use crate::error::{Result, bail};
use crate::settings::{Adq7Clock, Adq7Controls, CardSignal, Edge, Settings, TestPattern, Trigger};
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk_checked};

/// How long a new bias takes to settle.
const BIAS_SETTLING: Duration = Duration::from_millis(500);
/// The codes that span an input's range.
const CODES: f64 = 65536.0;
/// The mode in which the SDK gives the sample rate of the ADC.
const RATE_BEFORE_SKIP: i32 = 0;
/// The mode in which the SDK gives the sample rate of the records.
const RATE_AFTER_SKIP: i32 = 1;

/// Applies the settings that were given, and leaves the card's others as they are.
pub fn configure(card: &Card, settings: &Settings) -> Result<()> {
    let controls = Adq7Controls::new(settings)?;
    if let Some(clock) = controls.clock {
        let cure = "connect the clock, or choose another adq7_clock";
        call_sdk_checked!(card, ADQ_SetClockSource(clock_code(clock)), cure)?;
    }
    if let Some(skip) = controls.sample_skip {
        let cure = format!("choose another adq7_sample_skip than {skip}");
        call_sdk_checked!(card, ADQ_SetSampleSkip(skip), &cure)?;
    }
    configure_trigger(card, &controls)?;
    if let Some(pattern) = controls.test_pattern {
        let mode = test_pattern_code(pattern);
        let cure = "choose another adq7_test_pattern";
        call_sdk_checked!(card, ADQ_SetTestPatternMode(mode), cure)?;
    }
    if let Some(bias) = controls.bias {
        for (input, codes) in (1..).zip(bias) {
            let cure =
                "choose another adq7_bias, or leave it out on a card that has no adjustable bias";
            call_sdk_checked!(card, ADQ_SetAdjustableBias(input, codes.into()), cure)?;
        }
        std::thread::sleep(BIAS_SETTLING);
    }
    Ok(())
}

fn configure_trigger(card: &Card, controls: &Adq7Controls) -> Result<()> {
    if let Some(trigger) = controls.trigger {
        let mode = trigger_code(trigger);
        let cure = "choose another adq7_trigger";
        call_sdk_checked!(card, ADQ_SetTriggerMode(mode.cast_signed()), cure)?;
        match trigger {
            Trigger::Level => configure_level_trigger(card, controls)?,
            _ => configure_connector(card, mode, controls)?,
        }
    }
    if let Some(period) = controls.period {
        let cure = format!("choose another adq7_period than {period}");
        call_sdk_checked!(card, ADQ_SetInternalTriggerPeriod(period), &cure)?;
    }
    if let Some(delay) = controls.trigger_delay {
        let cure = format!("choose another adq7_trigger_delay than {delay}");
        call_sdk_checked!(card, ADQ_SetTriggerDelay(delay), &cure)?;
    }
    Ok(())
}

/// Sets the edge and the threshold of the trigger that has this `mode`.
fn configure_connector(card: &Card, mode: u32, controls: &Adq7Controls) -> Result<()> {
    if let Some(edge) = controls.edge {
        let cure = "leave adq7_edge out for this trigger";
        call_sdk_checked!(card, ADQ_SetTriggerEdge(mode, edge_code(edge)), cure)?;
    }
    if let Some(volts) = controls.level {
        let cure = "choose an adq7_level that this trigger allows";
        call_sdk_checked!(card, ADQ_SetTriggerThresholdVoltage(mode, volts), cure)?;
    }
    Ok(())
}

/// The level trigger has calls of its own, which take its level in codes.
fn configure_level_trigger(card: &Card, controls: &Adq7Controls) -> Result<()> {
    let input = controls.level_input;
    let cure = "choose another adq7_level_channel";
    call_sdk_checked!(card, ADQ_SetLvlTrigChannel(1 << input), cure)?;
    if let Some(edge) = controls.edge {
        let edge = edge_code(edge).cast_signed();
        call_sdk_checked!(card, ADQ_SetLvlTrigEdge(edge), "choose another adq7_edge")?;
    }
    let Some(volts) = controls.level else {
        return Ok(());
    };
    let volts_per_code = volts_per_code(card, input)?;
    let bias = f64::from(controls.bias.map_or(0, |bias| bias[input]));
    let codes = (volts / volts_per_code + bias).round();
    if f64::from(codes as i16) != codes {
        let volts_at = |code: i16| (f64::from(code) - bias) * volts_per_code;
        bail!(
            Value,
            "adq7_level {volts} is outside the input's range; give the level in volts, from {:.3} to {:.3}",
            volts_at(i16::MIN),
            volts_at(i16::MAX)
        );
    }
    call_sdk_checked!(
        card,
        ADQ_SetLvlTrigLevel(codes as i32),
        "choose another adq7_level"
    )
}

/// The volts for each code of an `input`, counted from 0.
fn volts_per_code(card: &Card, input: usize) -> Result<f64> {
    let mut millivolts = 0.0;
    let from_1 = input as u32 + 1;
    call_sdk_checked!(card, ADQ_GetInputRange(from_1, &mut millivolts), CARD_GONE)?;
    Ok(f64::from(millivolts) / 1000.0 / CODES)
}

fn sample_rate(card: &Card, mode: i32) -> Result<f64> {
    let mut hertz = 0.0;
    call_sdk_checked!(card, ADQ_GetSampleRate(mode, &mut hertz), CARD_GONE)?;
    Ok(hertz)
}

/// What a configured card says of its signal. What it refuses to say stays unknown, since no stream depends on it.
pub fn signal(card: &Card, settings: &Settings) -> Result<CardSignal> {
    let controls = Adq7Controls::new(settings)?;
    let rate = sample_rate(card, RATE_AFTER_SKIP).ok();
    // The card's inputs have one range.
    let volts_per_code = volts_per_code(card, 0).ok();
    let mut signal = CardSignal {
        sample_rate: rate,
        volts_per_code,
        ..CardSignal::default()
    };
    if let (Some(bias), Some(volts_per_code)) = (controls.bias, volts_per_code)
        && bias == [bias[0]; INPUTS]
    {
        signal.volts_offset = Some(-f64::from(bias[0]) * volts_per_code);
    }
    // It is not known whether the delay counts skipped samples, so it gives a time only where none are skipped.
    if let (Some(delay), Some(rate)) = (controls.trigger_delay, rate)
        && sample_rate(card, RATE_BEFORE_SKIP) == Ok(rate)
    {
        signal.trigger_delay = Some(f64::from(delay) / rate);
    }
    Ok(signal)
}

/// The SDK's number for a clock.
fn clock_code(clock: Adq7Clock) -> i32 {
    match clock {
        Adq7Clock::Internal => 0,
        Adq7Clock::Reference => 1,
        Adq7Clock::External => 2,
        Adq7Clock::CleanedReference => 7,
    }
}

/// The SDK's number for a trigger.
fn trigger_code(trigger: Trigger) -> u32 {
    match trigger {
        Trigger::Software => 1,
        Trigger::Trig => 2,
        Trigger::Level => 3,
        Trigger::Internal => 4,
        Trigger::Sync => 9,
    }
}

/// The SDK's number for an edge.
fn edge_code(edge: Edge) -> u32 {
    match edge {
        Edge::Falling => 0,
        Edge::Rising => 1,
    }
}

/// The SDK's number for a test pattern.
fn test_pattern_code(pattern: TestPattern) -> i32 {
    match pattern {
        TestPattern::Off => 0,
        TestPattern::Up => 2,
        TestPattern::Down => 3,
        TestPattern::UpDown => 4,
    }
}
