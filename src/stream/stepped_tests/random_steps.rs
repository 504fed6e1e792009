//! Holds the stream against the truth in seeded random orders of steps.

use proptest::prelude::*;
use proptest::test_runner::{TestCaseError, TestRunner};

use super::world::{CARD_STEPS, Checked, World};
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
}

fn play(rules: Rules, ring: u64, first: u32, drop_every: u64, moves: &[Move]) -> Checked {
    let mut world = World::with_rules(
        rules,
        &[
            ("ring_buffers", ring),
            ("sim_first_marker", first.into()),
            ("sim_drop_trigger_every", drop_every),
        ],
    );
    for &next in moves {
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
        }
        world.sums_close()?;
    }
    world.recover()
}

/// Plays many random games with these `rules`, and gives the first failure.
pub fn explore(rules: Rules, max_shrink_iters: u32) -> Checked {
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
    ];
    let first = prop_oneof![Just(1), Just(0), u32::MAX - 8..=u32::MAX];
    let game = (
        prop_oneof![Just(0), 1..5u64],
        first,
        prop_oneof![Just(0), 3..20u64],
        prop::collection::vec(one, 0..300),
    );
    let mut runner = TestRunner::new(ProptestConfig {
        max_shrink_iters,
        ..crate::seeded::config(1500)
    });
    let outcome = runner.run(&game, |(ring, first, drop_every, moves)| {
        play(rules, ring, first, drop_every, &moves).map_err(TestCaseError::fail)
    });
    outcome.map_err(|failure| failure.to_string())
}

#[test]
fn every_verdict_flag_and_counter_is_true_however_the_steps_interleave() -> Checked {
    explore(Rules::ALL, 20_000)
}
