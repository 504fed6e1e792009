//! One test for each order of steps that matters when copies are queued ahead of their markers.

use super::scenarios::{lost, warm};
use super::world::{AHEAD, CARD_STEPS, Checked, World};
use crate::error::Kind;
use crate::os::Deadline;
use crate::ring::{LossCause, Outcome, ReaderId};
use crate::source::emulator::Overflow;
use crate::stream::buffer::Buffer;

const RING: (&str, u64) = ("ring_buffers", 5);
const SHORT_LINES: (&str, u64) = ("sim_drop_trigger_every", 3);

/// The card writes so many buffers and the device keeps up, while the host takes no step.
fn stall_host(world: &mut World, buffers: usize) {
    for _ in 0..buffers {
        world.card(CARD_STEPS);
        world.queue(usize::MAX);
    }
}

/// The sequence numbers of all that can be acquired, each of which must have flags that can be trusted.
fn take_certain(world: &mut World) -> Checked<Vec<u64>> {
    let taken = world.take_all()?;
    assert!(taken.iter().all(|got| !got.metadata.flags_uncertain));
    Ok(taken.iter().map(|got| got.metadata.sequence).collect())
}

/// A stream that has delivered two buffers, and has queued a copy for each ring entry.
fn warm_ahead(keys: &[(&str, u64)]) -> Checked<World> {
    let mut world = warm(&[&[AHEAD, RING, SHORT_LINES], keys].concat())?;
    world.work();
    assert_eq!(world.backlog.waits(), 5);
    Ok(world)
}

#[test]
fn the_first_copies_are_queued_before_the_card_starts() -> Checked {
    let mut world = World::new(&[AHEAD, RING]);
    stall_host(&mut world, 5);
    world.catch_up()?;
    assert_eq!(take_certain(&mut world)?, [0, 1, 2, 3, 4]);
    world.recover()
}

#[test]
fn a_host_that_stalls_for_as_long_as_the_ring_lasts_loses_nothing_even_across_the_wrap() -> Checked
{
    let mut world = warm_ahead(&[("sim_first_marker", u64::from(u32::MAX) - 3)])?;
    stall_host(&mut world, 5);
    world.catch_up()?;
    assert_eq!(take_certain(&mut world)?, [2, 3, 4, 5, 6]);
    assert!(world.counters().invalid_lines > 0);
    world.recover()
}

#[test]
fn a_longer_stall_loses_the_excess_and_counts_it() -> Checked {
    let mut world = warm_ahead(&[])?;
    stall_host(&mut world, 9);
    world.catch_up()?;
    assert_eq!(take_certain(&mut world)?, [2, 3, 4, 5, 6]);
    assert_eq!(
        (
            lost(&world, LossCause::Late),
            lost(&world, LossCause::RingFull)
        ),
        (3, 1)
    );
    world.recover()
}

#[test]
fn a_ring_of_one_entry_loses_nothing_if_it_is_released_in_time() -> Checked {
    let mut world = World::new(&[AHEAD, ("ring_buffers", 1)]);
    for sequence in 0..6 {
        world.period()?;
        assert_eq!(take_certain(&mut world)?, [sequence]);
    }
    world.recover()
}

#[test]
fn a_full_ring_has_no_wait_pending_and_its_flags_are_still_reset() -> Checked {
    let mut world = warm_ahead(&[])?;
    for _ in 0..8 {
        world.period()?;
    }
    assert_eq!(
        (world.backlog.waits(), lost(&world, LossCause::RingFull)),
        (0, 3)
    );
    world.take_all()?;
    world.period()?;
    assert_eq!(take_certain(&mut world)?, [10]);
    world.recover()
}

#[test]
fn a_device_that_runs_its_copies_late_loses_them_and_goes_on_at_the_newest_buffer() -> Checked {
    let mut world = warm_ahead(&[])?;
    world.card(12 * CARD_STEPS);
    world.catch_up()?;
    let taken = world.take_all()?;
    assert_eq!(
        (
            taken.len(),
            taken[0].metadata.sequence,
            taken[0].lost_before
        ),
        (1, 13, 11)
    );
    assert_eq!(lost(&world, LossCause::Late), 11);
    world.recover()
}

#[test]
fn a_stop_ends_the_waits_and_keeps_what_the_card_had_completed() -> Checked {
    for completed in 0..3 {
        let mut world = warm_ahead(&[])?;
        stall_host(&mut world, completed);
        world.card(CARD_STEPS + 2);
        world.stream.run_requests().request_stop();
        world.work();
        assert_eq!(take_certain(&mut world)?.len(), completed + 1);
        assert_eq!(world.counters().completed, 3 + completed as u64);
        assert!(world.backlog.is_empty());
        let after = Buffer::acquire(&world.stream, ReaderId::OWN, Deadline::NEVER);
        assert!(matches!(after, Ok(Outcome::End)));
    }
    Ok(())
}

#[test]
fn an_overflow_ends_the_waits_and_no_stale_slot_passes_in_the_next_epoch() -> Checked {
    for kind in [Overflow::Garbles, Overflow::Swallows, Overflow::Halts] {
        let mut world = warm_ahead(&[])?;
        world.overflow(kind);
        stall_host(&mut world, 2);
        world.pass(50);
        world.catch_up()?;
        assert_eq!((&*world.get("restarts"), world.backlog.waits()), ("1", 5));
        assert_eq!(world.take_all()?.len(), 0);
        world.recover()?;
    }
    Ok(())
}

#[test]
fn a_card_without_triggers_is_no_fault_of_the_device() -> Checked {
    let mut world = warm_ahead(&[])?;
    for _ in 0..20_000 {
        world.pass(250);
        world.engine(1);
        world.queue(usize::MAX);
    }
    assert_eq!(
        (&*world.get("health"), world.backlog.waits()),
        ("no_triggers", 5)
    );
    world.recover()
}

#[test]
fn withdrawing_the_copies_under_a_running_card_loses_no_buffer_and_no_flag() -> Checked {
    for lines_written in 0..CARD_STEPS {
        let mut world = warm_ahead(&[])?;
        world.card(lines_written);
        world.without_waits(|world| {
            world.pass(20);
            world.work();
            assert_eq!(world.backlog.waits(), 0);
            world.card(CARD_STEPS - lines_written);
            world.catch_up()
        })?;
        world.period()?;
        assert_eq!(take_certain(&mut world)?, [2, 3]);
        assert_eq!(world.backlog.waits(), 3);
        world.recover()?;
    }
    Ok(())
}

#[test]
fn a_marker_that_lands_at_any_point_of_a_withdrawal_is_not_missed() -> Checked {
    for steps_before in 0..60 {
        let mut world = warm_ahead(&[])?;
        world.card(CARD_STEPS - 1);
        world.without_waits(|world| {
            world.pass(20);
            for _ in 0..steps_before {
                world.engine(1);
                world.queue(1);
            }
            world.card(1);
            world.catch_up()
        })?;
        assert_eq!(world.counters().completed, 3);
        world.recover()?;
    }
    Ok(())
}

#[test]
fn a_device_that_never_runs_a_due_copy_ends_the_run_with_the_cause() -> Checked {
    let mut world = warm_ahead(&[])?;
    world.card(CARD_STEPS);
    world.notices(1);
    for _ in 0..15_000 {
        world.pass(250);
        world.engine(1);
    }
    let failure = Buffer::acquire(&world.stream, ReaderId::OWN, Deadline::NEVER).err();
    assert_eq!(failure.map(|failure| failure.kind), Some(Kind::Hung));
    assert_eq!(lost(&world, LossCause::Device), 1);
    assert!(world.stream.shared().lock().ring.is_empty());
    world.sums_close()
}
