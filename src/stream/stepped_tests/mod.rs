//! Tests that move the card, its notifications, the run loop, the device's queues and the reader by
//! hand, one step at a time. None of them depends on timing.

mod ahead_scenarios;
mod manual_device;
mod manual_parts;
mod random_steps;
mod scenarios;
mod world;
