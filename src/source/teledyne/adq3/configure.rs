//! Configures what a card acquires: its inputs, record length, trigger, sample skip and test pattern.

use std::sync::Arc;

use super::constants::Constants;
use super::parameter_file::ParameterFile;
use super::parameters::{ParameterSet, SetId, of_input};
use super::signal::signal;
use crate::error::{Result, bail};
use crate::protocol::Geometry;
use crate::settings::{Adq3Settings, Edge, Settings, TestPattern, Trigger, supply_card_geometry};
use crate::source::held::check_geometry;
use crate::source::teledyne::card::Card;

/// The number of records that stands for no end.
const ENDLESS: i64 = -1;
/// The trigger of an input that has been given none.
const NO_TRIGGER: &str = "ADQ_EVENT_SOURCE_INVALID";

/// A card that knows what to acquire, but not yet where to send it.
#[derive(Clone)]
pub struct ConfiguredCard {
    card: Arc<Card>,
    inputs: Vec<usize>,
    transfer_step: usize,
}

impl ConfiguredCard {
    /// The card.
    pub fn card(&self) -> &Arc<Card> {
        &self.card
    }

    /// The card's input for each of the stream's channels, counted from 0.
    pub(super) fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// What the size of a transfer buffer must be a multiple of.
    pub(super) fn transfer_step(&self) -> usize {
        self.transfer_step
    }
}

/// Sends the user's file and keys to the card, and fills in the settings that the card knows.
pub fn configure(card: Arc<Card>, settings: &mut Settings) -> Result<ConfiguredCard> {
    let adq3 = Adq3Settings::new(settings);
    let file = adq3.parameters_file.as_deref().map(ParameterFile::read);
    let file = file.transpose()?;
    if !card.is_adopted() {
        // An earlier stream of this process may have left its inputs turned on.
        ParameterSet::defaults(&card, SetId::Acquisition)?.apply(&card, "power-cycle the card")?;
    }
    if let Some(file) = file {
        file.send_to(&card)?;
    }

    let constants = Constants::fetch(&card)?;
    let mut acquisition = ParameterSet::current(&card, SetId::Acquisition)?;
    let inputs = choose_inputs(&acquisition, constants.inputs()?, settings)?;
    let geometry = settings.geometry()?;
    check_geometry(geometry)?;
    for input in 0..constants.inputs()? {
        if inputs.contains(&input) {
            constants.check_sample_size(input)?;
            turn_on(&mut acquisition, input, geometry, &adq3)?;
        } else {
            acquisition.set_whole(&of_input(input, "nof_records"), 0)?;
        }
    }
    check_common_trigger(&acquisition, &inputs)?;
    let cure = "choose a record_len and a trigger that the card allows";
    acquisition.apply(&card, cure)?;
    send_other_sets(&card, &inputs, &adq3)?;

    let sample_skip = ParameterSet::current(&card, SetId::SampleSkip)?;
    check_alike(&sample_skip, &inputs, "skip_factor", "set adq3_sample_skip")?;

    signal(&card, &constants, &acquisition, &sample_skip, &inputs).supply_to(settings)?;
    Ok(ConfiguredCard {
        transfer_step: constants.transfer_step(),
        card,
        inputs,
    })
}

/// Gives the inputs that the card's own parameters have turned on, or else its first ones.
/// The former also supply `stream_channels` and `record_len`.
fn choose_inputs(
    acquisition: &ParameterSet,
    card_inputs: usize,
    settings: &mut Settings,
) -> Result<Vec<usize>> {
    let number = |input: usize, key: &str| acquisition.whole(&of_input(input, key)).unwrap_or(0);
    let is_on = |&input: &usize| number(input, "nof_records") != 0;
    let turned_on: Vec<usize> = (0..card_inputs).filter(is_on).collect();
    if let Some(&first) = turned_on.first() {
        check_alike(
            acquisition,
            &turned_on,
            "record_length",
            "give them the same",
        )?;
        let record_len = u64::try_from(number(first, "record_length")).ok();
        supply_card_geometry(settings, turned_on.len(), record_len.filter(|&len| len > 0))?;
    }

    let channels = settings.geometry()?.channels;
    if channels > card_inputs {
        bail!(
            Value,
            "stream_channels {channels} is more than the {card_inputs} that this card has; lower it"
        );
    }
    if turned_on.is_empty() {
        return Ok((0..channels).collect());
    }
    if turned_on.len() != channels {
        bail!(
            Value,
            "stream_channels {channels} contradicts the card's parameters, which turn on {} input(s); leave \
             stream_channels out, or change nof_records there",
            turned_on.len()
        );
    }
    Ok(turned_on)
}

/// Makes an `input` acquire records of 16-bit samples and of one length, without end.
fn turn_on(
    acquisition: &mut ParameterSet,
    input: usize,
    geometry: Geometry,
    adq3: &Adq3Settings,
) -> Result<()> {
    let key = |name: &str| of_input(input, name);
    acquisition.set_whole(&key("nof_records"), ENDLESS)?;
    acquisition.set_whole(&key("record_length"), geometry.record_len as i64)?;
    acquisition.set_whole_if_present(&key("dynamic_record_length_enabled"), 0)?;
    acquisition.set_whole_if_present(&key("nof_bits_per_sample"), 16)?;
    acquisition.set_whole_if_present(&key("bytes_per_sample"), 2)?;

    let has_trigger = acquisition.text(&key("trigger_source")) != Some(NO_TRIGGER);
    let default_trigger = (!has_trigger).then_some(Trigger::Trig);
    if let Some(trigger) = adq3.trigger.or(default_trigger) {
        acquisition.set_name(&key("trigger_source"), trigger_name(trigger))?;
    }
    if let Some(edge) = adq3.edge {
        acquisition.set_name(&key("trigger_edge"), edge_name(edge))?;
    }
    Ok(())
}

/// Refuses `inputs` that differ in a `key` of this `set`. Their records would be interleaved as if they were simultaneous.
fn check_alike(set: &ParameterSet, inputs: &[usize], key: &str, cure: &str) -> Result<()> {
    for pair in inputs.windows(2) {
        let first = set.value(&of_input(pair[0], key));
        let second = set.value(&of_input(pair[1], key));
        if first != second {
            bail!(
                Value,
                "the card's inputs differ in their {key} ({first} and {second}), so their records would not belong \
                 together; {cure}"
            );
        }
    }
    Ok(())
}

/// Refuses inputs that are triggered apart.
fn check_common_trigger(acquisition: &ParameterSet, inputs: &[usize]) -> Result<()> {
    let cure = "give them the same, or set adq3_trigger and adq3_edge";
    check_alike(acquisition, inputs, "trigger_source", cure)?;
    check_alike(acquisition, inputs, "trigger_edge", cure)?;
    let source = acquisition.text(&of_input(inputs[0], "trigger_source"));
    if inputs.len() > 1 && source == Some(trigger_name(Trigger::Level)) {
        bail!(
            Value,
            "the level trigger fires for each input by itself, so their records would not belong together; stream \
             one channel, or give all inputs the level of one as their trigger_source in adq3_parameters"
        );
    }
    Ok(())
}

fn send_other_sets(card: &Card, inputs: &[usize], adq3: &Adq3Settings) -> Result<()> {
    if let Some(period) = adq3.period {
        let mut set = ParameterSet::current(card, SetId::PeriodicTrigger)?;
        set.set_whole("/period", period.into())?;
        set.apply(card, "choose another adq3_period")?;
    }
    if let Some(skip) = adq3.sample_skip {
        let mut set = ParameterSet::current(card, SetId::SampleSkip)?;
        for &input in inputs {
            set.set_whole(&of_input(input, "skip_factor"), skip.into())?;
        }
        set.apply(card, "choose another adq3_sample_skip")?;
    }
    if let Some(pattern) = adq3.test_pattern {
        let mut set = ParameterSet::current(card, SetId::TestPattern)?;
        for &input in inputs {
            set.set_name(&of_input(input, "source"), test_pattern_name(pattern))?;
        }
        set.apply(card, "choose another adq3_test_pattern")?;
    }
    Ok(())
}

fn trigger_name(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Software => "ADQ_EVENT_SOURCE_SOFTWARE",
        Trigger::Trig => "ADQ_EVENT_SOURCE_TRIG",
        Trigger::Level => "ADQ_EVENT_SOURCE_LEVEL",
        Trigger::Internal => "ADQ_EVENT_SOURCE_PERIODIC",
        Trigger::Sync => "ADQ_EVENT_SOURCE_SYNC",
    }
}

fn edge_name(edge: Edge) -> &'static str {
    match edge {
        Edge::Falling => "ADQ_EDGE_FALLING",
        Edge::Rising => "ADQ_EDGE_RISING",
    }
}

fn test_pattern_name(pattern: TestPattern) -> &'static str {
    match pattern {
        TestPattern::Off => "ADQ_TEST_PATTERN_SOURCE_DISABLE",
        TestPattern::Up => "ADQ_TEST_PATTERN_SOURCE_COUNT_UP",
        TestPattern::Down => "ADQ_TEST_PATTERN_SOURCE_COUNT_DOWN",
        TestPattern::UpDown => "ADQ_TEST_PATTERN_SOURCE_TRIANGLE",
    }
}
