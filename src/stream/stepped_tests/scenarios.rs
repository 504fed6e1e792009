//! One test for each order of steps that has a name: late copies, overflows, stalls and stops.

use super::random_steps::{Mode, explore};
use super::world::{CARD_STEPS, Checked, LINES, World};
use crate::error::Kind;
use crate::os::Deadline;
use crate::protocol::{Rules, Verdict};
use crate::ring::{LossCause, Outcome, Phase, ReaderId};
use crate::source::emulator::Overflow;
use crate::stream::buffer::Buffer;

const DIRECT: (&str, u64) = ("ring_buffers", 0);

/// A stream that has delivered two buffers.
pub fn warm(keys: &[(&str, u64)]) -> Checked<World> {
    warm_with_rules(Rules::ALL, keys)
}

fn warm_with_rules(rules: Rules, keys: &[(&str, u64)]) -> Checked<World> {
    let mut world = World::with_rules(rules, keys);
    for _ in 0..2 {
        world.period()?;
        world.take_all()?;
    }
    Ok(world)
}

pub fn lost(world: &World, cause: LossCause) -> u64 {
    world.counters().lost.of(cause)
}

/// The run loop has submitted its work for the next buffer, and the queue has run only so much of it.
fn stall_queue(world: &mut World, ops: usize) {
    world.card(CARD_STEPS);
    world.notices(1);
    world.engine(1);
    world.queue(ops);
}

fn overwritten_during_the_copy(rules: Rules) -> Checked<World> {
    let mut world = warm_with_rules(rules, &[])?;
    stall_queue(&mut world, 1);
    world.card(CARD_STEPS + 2);
    world.recover().map(|()| world)
}

fn reset_after_the_next_flags(rules: Rules) -> Checked<World> {
    let mut world = warm_with_rules(rules, &[("sim_drop_trigger_every", 33)])?;
    stall_queue(&mut world, 3);
    // The card flags the first line of buffer 4, and the reset that followed buffer 2 then wipes that out.
    world.card(CARD_STEPS + 2);
    world.catch_up()?;
    world.card(CARD_STEPS - 2);
    world.recover().map(|()| world)
}

fn markers_swallowed_during_the_copy(rules: Rules) -> Checked<World> {
    let mut world = warm_with_rules(rules, &[])?;
    stall_queue(&mut world, 1);
    world.overflow(Overflow::Swallows);
    world.card(CARD_STEPS + 2);
    world.recover().map(|()| world)
}

#[test]
fn a_slot_overwritten_during_its_copy_is_lost_not_delivered() -> Checked {
    assert_eq!(
        lost(&overwritten_during_the_copy(Rules::ALL)?, LossCause::Late),
        1
    );
    Ok(())
}

#[test]
fn a_late_reset_makes_the_slots_next_flags_uncertain() -> Checked {
    let world = reset_after_the_next_flags(Rules::ALL)?;
    let uncertain = world
        .delivered
        .iter()
        .filter(|got| got.metadata.flags_uncertain);
    assert_eq!(
        uncertain
            .map(|got| (got.metadata.sequence, got.metadata.invalid_lines))
            .collect::<Vec<_>>(),
        [(4, LINES as u32)]
    );
    Ok(())
}

#[test]
fn an_overflow_that_swallows_markers_condemns_a_buffer_whose_snapshots_passed() -> Checked {
    assert_eq!(
        lost(
            &markers_swallowed_during_the_copy(Rules::ALL)?,
            LossCause::Overflow
        ),
        1
    );
    Ok(())
}

#[test]
fn taking_out_any_one_rule_makes_its_test_and_the_property_test_fail() {
    type Script = fn(Rules) -> Checked<World>;
    let no_snapshot_rule = Rules {
        snapshot_passes: |_, _| true,
        ..Rules::ALL
    };
    let no_reset_rule = Rules {
        reset_passes: |_, _| true,
        ..Rules::ALL
    };
    let no_overflow_rule = Rules {
        overflow_passes: |_| true,
        ..Rules::ALL
    };
    let cases: [(&str, Rules, Script, &str); 3] = [
        (
            "snapshot",
            no_snapshot_rule,
            overwritten_during_the_copy,
            "wrong samples",
        ),
        (
            "reset",
            no_reset_rule,
            reset_after_the_next_flags,
            "has flags",
        ),
        (
            "overflow",
            no_overflow_rule,
            markers_swallowed_during_the_copy,
            "wrong samples",
        ),
    ];
    for (name, rules, script, complaint) in cases {
        let failure = script(rules).err().unwrap_or_default();
        assert!(
            failure.contains(complaint),
            "without the {name} rule: {failure}"
        );
        for mode in [Mode::Notice, Mode::Ahead] {
            assert!(explore(mode, rules, 0).is_err(), "without the {name} rule");
        }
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
        assert_eq!((got.lost_before, got.metadata.flags_uncertain), (2, false));
    }
    assert!(world.counters().invalid_lines > 0);
    assert_eq!(
        (lost(&world, LossCause::Skipped), world.counters().torn),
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
    assert_eq!(lost(&world, LossCause::Late), 1);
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
    assert!(
        world
            .delivered
            .iter()
            .all(|got| !got.metadata.flags_uncertain)
    );
    Ok(())
}

#[test]
fn missed_buffers_are_counted_and_markers_run_on_across_the_wrap() -> Checked {
    let mut world = warm(&[("sim_first_marker", u64::from(u32::MAX) - 2)])?;
    world.card(3 * CARD_STEPS);
    world.catch_up()?;
    let got = world.take_all()?[0];
    assert_eq!(
        (
            got.metadata.sequence,
            got.metadata.marker.0,
            got.lost_before
        ),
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
            .map(|got| (got.metadata.sequence, got.lost_before)),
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
        (world.take_all()?.len(), lost(&world, LossCause::RingFull)),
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
            (world.take_all()?.len(), lost(&world, LossCause::RingFull)),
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
        (world.counters().completed, lost(&world, LossCause::Late)),
        (4, 2)
    );
    assert!(matches!(
        Buffer::acquire(&world.stream, ReaderId::OWN, Deadline::NEVER),
        Ok(Outcome::End)
    ));
    Ok(())
}

#[test]
fn a_stop_keeps_the_buffer_that_was_complete_but_not_yet_noticed() -> Checked {
    for keys in [&[][..], &[DIRECT]] {
        let mut world = warm(keys)?;
        world.card(CARD_STEPS + 1);
        world.stream.run_requests().request_stop();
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
    let failure = Buffer::acquire(&world.stream, ReaderId::OWN, Deadline::NEVER)
        .err()
        .map(|failure| failure.kind);
    assert_eq!(
        (failure, lost(&world, LossCause::Device)),
        (Some(Kind::Hung), 1)
    );
    assert!(!world.backlog.is_empty());
    world.sums_close()
}

#[test]
fn a_start_that_a_close_overtakes_is_answered_before_the_thread_ends() -> Checked {
    let mut world = warm(&[])?;
    world.stream.run_requests().request_stop();
    world.work();
    world.stream.run_requests().request_start().unwrap();
    world.stream.close().unwrap();
    assert!(!world.run_loop_is_finished());
    world.engine(1);
    assert!(world.run_loop_is_finished());
    assert_eq!(world.stream.shared().lock().stream.phase(), Phase::Ended);
    Ok(())
}
