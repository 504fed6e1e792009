//! Holds the stream against the truth in seeded random orders of steps.

use proptest::prelude::*;
use proptest::test_runner::{TestCaseError, TestRunner};

use super::world::{AHEAD, CARD_STEPS, Checked, World};
use crate::protocol::Rules;
use crate::source::emulator::Overflow;

const OVERFLOWS: [Overflow; 3] = [Overflow::Garbles, Overflow::Swallows, Overflow::Halts];

#[derive(Clone, Copy, Debug)]
enum Move {
    Card(usize),
    Notices(usize),
    Engine(usize),
    Queue(usize),
    Pass(u64),
    Overflow(usize),
    CatchUp,
    Acquire,
    Release,
    /// Another thread needs the device to be free of waits, during so many of the next moves.
    Recall(usize),
}

/// When the copies of the slots are queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Notice,
    Ahead,
}

fn play(world: &mut World, moves: &[Move]) -> Checked {
    let mut rest = moves;
    while let Some(&next) = rest.split_off_first() {
        match next {
            Move::Card(steps) => world.card(steps),
            Move::Notices(count) => world.notices(count),
            Move::Engine(steps) => world.engine(steps),
            Move::Queue(ops) => world.queue(ops),
            Move::Pass(ms) => world.pass(ms),
            Move::Overflow(kind) => world.overflow(OVERFLOWS[kind]),
            Move::CatchUp => world.catch_up()?,
            Move::Acquire => drop(world.acquire()?),
            Move::Release => drop(world.release()?),
            Move::Recall(count) => {
                let meanwhile = rest.split_off(..count.min(rest.len())).unwrap();
                world.without_waits(|world| {
                    // Waits are withdrawn only once buffers have stopped coming.
                    world.pass(20);
                    play(world, meanwhile)
                })?;
            }
        }
        world.sums_close()?;
    }
    Ok(())
}

/// Plays many random games with these `rules`, and gives the first failure.
pub fn explore(mode: Mode, rules: Rules, max_shrink_iters: u32) -> Checked {
    let one = prop_oneof![
        24 => (1..=CARD_STEPS + 2).prop_map(Move::Card),
        16 => (1..3usize).prop_map(Move::Notices),
        24 => (1..4usize).prop_map(Move::Engine),
        20 => (1..6usize).prop_map(Move::Queue),
        3 => (1..250u64).prop_map(Move::Pass),
        2 => (0..3usize).prop_map(Move::Overflow),
        6 => Just(Move::CatchUp),
        10 => Just(Move::Acquire),
        8 => Just(Move::Release),
        4 => (1..20usize).prop_map(Move::Recall),
    ];
    let first = prop_oneof![Just(1), Just(0), u32::MAX - 8..=u32::MAX];
    let game = (
        match mode {
            Mode::Notice => prop_oneof![Just(0), 1..5u64].boxed(),
            Mode::Ahead => (1..7u64).boxed(),
        },
        first,
        prop_oneof![Just(0), 3..20u64],
        prop::collection::vec(one, 0..300),
    );
    // A game takes three times as many steps with copies queued ahead.
    let games = if mode == Mode::Ahead { 600 } else { 1500 };
    let mut runner = TestRunner::new(ProptestConfig {
        max_shrink_iters,
        ..crate::seeded::config(games)
    });
    let outcome = runner.run(&game, |(ring, first, drop_every, moves)| {
        let mut keys = vec![
            ("ring_buffers", ring),
            ("sim_first_marker", first.into()),
            ("sim_drop_trigger_every", drop_every),
        ];
        if mode == Mode::Ahead {
            keys.push(AHEAD);
        }
        let mut world = World::with_rules(rules, &keys);
        play(&mut world, &moves).map_err(TestCaseError::fail)?;
        world.recover().map_err(TestCaseError::fail)
    });
    outcome.map_err(|failure| failure.to_string())
}

#[test]
fn every_verdict_flag_and_counter_is_true_however_the_steps_interleave() -> Checked {
    explore(Mode::Notice, Rules::ALL, 20_000)
}

#[test]
fn all_of_that_holds_with_copies_queued_ahead() -> Checked {
    explore(Mode::Ahead, Rules::ALL, 20_000)
}
