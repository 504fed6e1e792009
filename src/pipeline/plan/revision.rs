//! Makes the plan of the next calibration, from the present plan and the keys that change.

use super::graph::{Node, in_stage, is_process};
use super::planned::{Plan, Stage};
use super::planner::{plan_nodes, settings_of};
use crate::error::{Result, bail};
use crate::settings::{PROCESS_STAGE, SETTINGS, Settings, StageKeys, nearest};

/// The plan that follows `plan` once `changes` are merged into it. No result may change its shape or its type.
pub fn revise_plan(plan: &Plan, changes: &Settings) -> Result<Plan> {
    check_keys_belong_to_stages(plan, changes)?;
    let number = plan.number + 1;
    let mut nodes = Vec::new();
    for stage in &plan.stages {
        let node = changed_node(plan, stage, changes, number);
        nodes.push(node.map_err(|cause| in_stage(&stage.name, cause))?);
    }

    let mut revised = plan_nodes(nodes, plan.stream.clone(), number)?;
    for (old, new) in plan.stages.iter().zip(&revised.stages) {
        check_same_shape(old, new).map_err(|cause| in_stage(&old.name, cause))?;
    }
    // The lengths that were chosen at open are in the present plan's settings, and stay as they are.
    revised.settings = settings_of(&revised.stages, &plan.settings);
    Ok(revised)
}

/// Refuses a key of the stream that is no key of its `process`, and a stage that the plan does not have.
fn check_keys_belong_to_stages(plan: &Plan, changes: &Settings) -> Result<()> {
    let process = plan
        .stage(PROCESS_STAGE)
        .filter(|stage| is_process(&stage.name, &plan.settings));
    for setting in SETTINGS {
        let is_of_process =
            process.is_some_and(|stage| stage.kind.keys.keys.contains(&setting.key));
        if changes.given(setting.key).is_some() && !is_of_process {
            bail!(
                Value,
                "{} cannot change while the stream is open; give only keys of its process, or keys of its stages as \
                 stage.NAME.KEY, or open a new stream",
                setting.name
            );
        }
    }
    for (name, _) in changes.stages.iter() {
        if plan.stage(name).is_none() {
            let names = plan.stages.iter().map(|stage| stage.name.as_str());
            bail!(
                Key,
                "the stream has no stage \"{name}\", and none can be added while it is open; the nearest is \"{}\"",
                nearest(name, names)
            );
        }
    }
    Ok(())
}

fn changed_node(plan: &Plan, stage: &Stage, changes: &Settings, number: u64) -> Result<Node> {
    let given = if is_process(&stage.name, &plan.settings) {
        StageKeys::given_for_process(stage.kind.keys, changes)
    } else {
        changes.stages.of(&stage.name).cloned().unwrap_or_default()
    };
    let changed_keys = StageKeys::new(stage.kind.keys, &given)?;
    let mut keys = stage.keys.clone();
    keys.merge(&changed_keys)?;
    Ok(Node {
        name: stage.name.clone(),
        kind: stage.kind,
        keys,
        changes: Some(changed_keys),
        changed_in: if given.is_empty() {
            stage.changed_in
        } else {
            number
        },
    })
}

fn check_same_shape(old: &Stage, new: &Stage) -> Result<()> {
    let describe = |stage: &Stage| {
        let shape = &stage.shape;
        let mut text = format!(
            "{} with axes {} of {}",
            shape.element.name(),
            shape.names_text(),
            shape.lengths_text()
        );
        if stage.block > 1 {
            text += &format!(" over {} buffers", stage.block);
        }
        text
    };
    if describe(old) != describe(new) {
        bail!(
            Value,
            "its result is {}, and cannot change to {} while the stream is open; open a new stream",
            describe(old),
            describe(new)
        );
    }
    Ok(())
}
