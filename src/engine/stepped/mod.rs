//! Tests that step the card, its notices, the engine, its queues and the reader by hand.

mod parts;
mod world;

use proptest::prelude::*;
use proptest::test_runner::{TestCaseError, TestRunner};
use world::{CARD_STEPS, Checked, LINES, World};

use super::delivery::Cause;
use super::{Outcome, ReaderId};
use crate::error::Kind;
use crate::os::Deadline;
use crate::protocol::rules::{Rule, Verdict, WAIVED};
use crate::source::emulator::Overflow;

const DIRECT: (&str, u64) = ("ring_buffers", 0);
const OVERFLOWS: [Overflow; 3] = [Overflow::Garbles, Overflow::Swallows, Overflow::Halts];

/// A stream that has delivered two buffers.
fn warm(keys: &[(&str, u64)]) -> Checked<World> {
    let mut world = World::new(keys);
    for _ in 0..2 {
        world.period()?;
        world.take_all()?;
    }
    Ok(world)
}

fn lost(world: &World, cause: Cause) -> u64 {
    world.counters().lost[cause as usize]
}

/// The engine has submitted its work for the next buffer, and the queue has run only so much of it.
fn stall_queue(world: &mut World, ops: usize) {
    world.card(CARD_STEPS);
    world.notices(1);
    world.engine(1);
    world.queue(ops);
}

fn overwritten_during_the_copy() -> Checked<World> {
    let mut world = warm(&[])?;
    stall_queue(&mut world, 1);
    world.card(CARD_STEPS + 2);
    world.recover().map(|()| world)
}

fn reset_after_the_next_flags() -> Checked<World> {
    let mut world = warm(&[("sim_drop_trigger_every", 33)])?;
    stall_queue(&mut world, 3);
    // The card flags the first line of buffer 4, and the reset that followed buffer 2 then wipes that out.
    world.card(CARD_STEPS + 2);
    world.catch_up()?;
    world.card(CARD_STEPS - 2);
    world.recover().map(|()| world)
}

fn markers_swallowed_during_the_copy() -> Checked<World> {
    let mut world = warm(&[])?;
    stall_queue(&mut world, 1);
    world.overflow(Overflow::Swallows);
    world.card(CARD_STEPS + 2);
    world.recover().map(|()| world)
}

#[test]
fn a_slot_overwritten_during_its_copy_is_lost_not_delivered() -> Checked {
    assert_eq!(lost(&overwritten_during_the_copy()?, Cause::Late), 1);
    Ok(())
}

#[test]
fn a_late_reset_makes_the_slots_next_flags_uncertain() -> Checked {
    let world = reset_after_the_next_flags()?;
    let uncertain = world.delivered.iter().filter(|got| got.arrival.uncertain);
    assert_eq!(
        uncertain
            .map(|got| (got.arrival.sequence, got.arrival.invalid_lines))
            .collect::<Vec<_>>(),
        [(4, LINES as u32)]
    );
    Ok(())
}

#[test]
fn an_overflow_that_swallows_markers_condemns_a_buffer_whose_snapshots_passed() -> Checked {
    assert_eq!(
        lost(&markers_swallowed_during_the_copy()?, Cause::Overflow),
        1
    );
    Ok(())
}

#[test]
fn taking_out_any_one_rule_makes_its_test_and_the_property_test_fail() {
    type Script = fn() -> Checked<World>;
    let scripts: [(Rule, Script, &str); 3] = [
        (Rule::Snapshot, overwritten_during_the_copy, "wrong samples"),
        (Rule::Reset, reset_after_the_next_flags, "has flags"),
        (
            Rule::Overflow,
            markers_swallowed_during_the_copy,
            "wrong samples",
        ),
    ];
    for (rule, script, complaint) in scripts {
        WAIVED.set(Some(rule));
        let failure = script().err().unwrap_or_default();
        assert!(failure.contains(complaint), "without {rule:?}: {failure}");
        assert!(explore(0).is_err(), "without {rule:?}");
    }
}

#[test]
fn a_buffer_held_past_the_next_marker_is_torn_though_no_notice_has_come() -> Checked {
    let mut world = warm(&[DIRECT])?;
    world.period()?;
    world.acquire()?;
    world.card(CARD_STEPS + 2);
    assert_eq!(world.release()?, Some(Verdict::Torn));
    world.recover()
}

#[test]
fn a_direct_buffer_is_torn_in_a_later_epoch_even_when_the_words_look_the_same() -> Checked {
    let mut world = World::new(&[DIRECT]);
    world.period()?;
    world.acquire()?;
    world.overflow(Overflow::Halts);
    world.pass(50);
    world.work();
    world.period()?;
    assert_eq!(world.release()?, Some(Verdict::Torn));
    world.recover()
}

#[test]
fn a_direct_reader_that_takes_one_buffer_in_three_gets_right_flags() -> Checked {
    let mut world = World::new(&[DIRECT, ("sim_drop_trigger_every", 11)]);
    for _ in 0..10 {
        (0..3).try_for_each(|_| world.period())?;
        let got = world.take_all()?[0];
        assert_eq!((got.lost_before, got.arrival.uncertain), (2, false));
    }
    assert!(world.counters().invalid_lines > 0);
    assert_eq!(
        (lost(&world, Cause::Skipped), world.counters().torn),
        (20, 0)
    );
    world.recover()
}

#[test]
fn an_intact_buffer_whose_note_is_gone_is_lost_not_called_valid() -> Checked {
    let mut world = warm(&[])?;
    world.card(CARD_STEPS);
    world.forget_notes();
    world.notices(1);
    world.work();
    assert_eq!(world.take_all()?.len(), 0);
    assert_eq!(lost(&world, Cause::Late), 1);
    world.recover()
}

#[test]
fn a_stale_notice_counts_for_nothing_even_if_it_is_the_expected_marker() -> Checked {
    let mut world = World::new(&[]);
    world.period()?;
    world.overflow(Overflow::Halts);
    world.pass(50);
    world.work();
    world.card(2);
    world.catch_up()?;
    assert_eq!((world.counters().completed, &*world.get("halts")), (1, "1"));
    world.card(CARD_STEPS - 2);
    world.recover()?;
    assert!(world.delivered.iter().all(|got| !got.arrival.uncertain));
    Ok(())
}

#[test]
fn missed_buffers_are_counted_and_markers_run_on_across_the_wrap() -> Checked {
    let mut world = warm(&[("sim_first_marker", u64::from(u32::MAX) - 2)])?;
    world.card(3 * CARD_STEPS);
    world.catch_up()?;
    let got = world.take_all()?[0];
    assert_eq!(
        (got.arrival.sequence, got.arrival.marker.0, got.lost_before),
        (4, 1, 2)
    );
    world.recover()
}

#[test]
fn after_a_late_copy_the_engine_looks_afresh_and_does_not_chase_its_old_snapshot() -> Checked {
    let mut world = warm(&[])?;
    stall_queue(&mut world, 0);
    world.card(CARD_STEPS);
    world.queue(usize::MAX);
    world.card(CARD_STEPS);
    // One snapshot and one inspection must bring the newest buffer.
    for ops in [1, 5, 1] {
        world.engine(2);
        world.queue(ops);
    }
    world.engine(1);
    assert_eq!(
        world
            .acquire()?
            .map(|got| (got.arrival.sequence, got.lost_before)),
        Some((4, 2))
    );
    world.recover()
}

#[test]
fn buffers_come_though_no_notice_ever_does() -> Checked {
    let mut world = World::new(&[]);
    world.card(CARD_STEPS);
    world.pass(300);
    world.work();
    assert_eq!(world.take_all()?.len(), 1);
    Ok(())
}

#[test]
fn news_of_a_restart_outlives_the_buffer_that_bore_it() -> Checked {
    let mut world = warm(&[("ring_buffers", 1)])?;
    world.period()?;
    world.overflow(Overflow::Garbles);
    (0..3).try_for_each(|_| world.period())?;
    assert_eq!(
        (world.take_all()?.len(), lost(&world, Cause::RingFull)),
        (1, 2)
    );
    world.period()?;
    let got = world.take_all()?[0];
    assert_eq!(
        (got.after_overflow, got.after_restart, got.lost_before),
        (true, true, 3)
    );
    world.recover()
}

#[test]
fn a_stall_shorter_than_the_ring_loses_nothing_and_a_longer_one_the_excess() -> Checked {
    let mut world = warm(&[("ring_buffers", 5)])?;
    for (stall, losses) in [(5, 0), (9, 4)] {
        (0..stall).try_for_each(|_| world.period())?;
        assert_eq!(
            (world.take_all()?.len(), lost(&world, Cause::RingFull)),
            (5, losses)
        );
    }
    world.recover()
}

#[test]
fn the_watchdog_tells_silence_from_a_halt_a_reader_and_a_silent_device() -> Checked {
    let mut world = warm(&[("ring_buffers", 1)])?;
    world.work();
    assert_eq!(world.get("health"), "flowing");
    world.pass(60_000);
    world.work();
    assert_eq!(
        (&*world.get("health"), &*world.get("restarts")),
        ("no_triggers", "0")
    );
    world.overflow(Overflow::Halts);
    world.pass(50);
    world.work();
    assert_eq!(
        (
            &*world.get("health"),
            &*world.get("halts"),
            &*world.get("restarts")
        ),
        ("overflowed", "1", "1")
    );
    world.period()?;
    assert_eq!(world.get("health"), "reader_holds");
    world.take_all()?;
    stall_queue(&mut world, 0);
    for _ in 0..4 {
        world.pass(200);
        world.engine(1);
    }
    assert_eq!(world.get("health"), "device_silent");
    world.recover()
}

#[test]
fn overflows_without_end_back_off_and_are_reported() {
    let mut world = World::new(&[]);
    for _ in 0..1000 {
        world.overflow(Overflow::Halts);
        world.pass(10);
        world.work();
    }
    let restarts: u64 = world.get("restarts").parse().unwrap();
    assert!((10..25).contains(&restarts), "{restarts} restarts in 10 s");
    assert!(world.get("warning").contains("overflows before"));
}

#[test]
fn a_run_ends_at_its_number_of_buffers_lost_ones_included() -> Checked {
    let mut world = warm(&[("buffers", 4)])?;
    world.card(5 * CARD_STEPS);
    world.notices(5);
    world.work();
    assert_eq!(
        (world.counters().completed, lost(&world, Cause::Late)),
        (4, 2)
    );
    assert!(matches!(
        world.stream.acquire(ReaderId::OWN, Deadline::NEVER),
        Ok(Outcome::End)
    ));
    Ok(())
}

#[test]
fn a_stop_keeps_the_buffer_that_was_complete_but_not_yet_noticed() -> Checked {
    for keys in [&[][..], &[DIRECT]] {
        let mut world = warm(keys)?;
        world.card(CARD_STEPS + 1);
        world.stream.hub.request_stop();
        world.work();
        assert_eq!((world.take_all()?.len(), world.counters().torn), (1, 0));
    }
    Ok(())
}

#[test]
fn a_queue_that_never_moves_ends_the_run_with_the_cause() -> Checked {
    let mut world = warm(&[])?;
    stall_queue(&mut world, 0);
    for _ in 0..15_000 {
        world.pass(250);
        world.engine(1);
    }
    let failure = world
        .stream
        .acquire(ReaderId::OWN, Deadline::NEVER)
        .err()
        .map(|failure| failure.kind);
    assert_eq!(
        (failure, lost(&world, Cause::Device)),
        (Some(Kind::Hung), 1)
    );
    assert!(!world.backlog.is_empty());
    world.sums_close()
}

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

fn play(ring: u64, first: u32, drop_every: u64, moves: &[Move]) -> Checked {
    let mut world = World::new(&[
        ("ring_buffers", ring),
        ("sim_first_marker", first.into()),
        ("sim_drop_trigger_every", drop_every),
    ]);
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

fn explore(max_shrink_iters: u32) -> Checked {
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
        ..crate::seeded(1500)
    });
    let outcome = runner.run(&game, |(ring, first, drop_every, moves)| {
        play(ring, first, drop_every, &moves).map_err(TestCaseError::fail)
    });
    outcome.map_err(|failure| failure.to_string())
}

#[test]
fn every_verdict_flag_and_counter_is_true_however_the_steps_interleave() -> Checked {
    explore(20_000)
}
