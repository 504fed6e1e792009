//! Finds the stages that the settings name, and puts them in an order in which each comes after its inputs.

use crate::error::{Error, Result, bail, error};
use crate::pipeline::operation::StageKind;
use crate::pipeline::stages::KINDS;
use crate::settings::{
    GivenKeys, Key, PROCESS_STAGE, ProcessKind, SAMPLES, Settings, StageKeys, abridged_name,
    nearest,
};

/// The most stages in a stream.
const MOST_STAGES: usize = 64;

/// A stage whose keys are known to suit its kind.
pub struct Node {
    pub name: String,
    pub kind: &'static StageKind,
    pub keys: StageKeys,
    /// The keys that the calibration being planned changes, which may be none. It is `None` at open.
    pub changes: Option<StageKeys>,
    /// The number of the last calibration that changed this stage, or one that it depends on.
    pub changed_in: u64,
}

impl Node {
    /// The names of the arrays that the stage reads.
    pub fn inputs(&self) -> Vec<String> {
        let values = self.keys.values();
        let mut names = vec![values.text(Key::Input)];
        names.extend(values.given(Key::SecondInput).map(ToString::to_string));
        names
    }
}

/// Puts the name of a stage before the text of an error that concerns it.
pub fn in_stage(name: &str, failure: Error) -> Error {
    Error {
        kind: failure.kind,
        text: format!("stage \"{name}\": {failure}"),
    }
}

/// Whether the stage with this name is the one that the key `process` sets.
pub fn is_process(name: &str, settings: &Settings) -> bool {
    name == PROCESS_STAGE && ProcessKind::new(settings) != ProcessKind::None
}

/// The stages that `settings` name. Each comes after those that it reads.
pub fn find_stages(settings: &Settings) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    if is_process(PROCESS_STAGE, settings) {
        nodes.push(process_node(settings).map_err(|cause| in_stage(PROCESS_STAGE, cause))?);
    }
    for (name, given) in settings.stages.iter() {
        if nodes.len() == MOST_STAGES {
            bail!(
                Limit,
                "a stream has at most {MOST_STAGES} stages; leave some out"
            );
        }
        if !is_process(name, settings) {
            nodes.push(named_node(name, given).map_err(|cause| in_stage(name, cause))?);
        }
    }
    for node in &nodes {
        check_inputs_exist(node, &nodes).map_err(|cause| in_stage(&node.name, cause))?;
    }
    sort_by_inputs(nodes)
}

fn new_node(name: &str, kind: &'static StageKind, given: &GivenKeys) -> Result<Node> {
    Ok(Node {
        name: name.into(),
        kind,
        keys: StageKeys::new(kind.keys, given)?,
        changes: None,
        changed_in: 0,
    })
}

fn process_node(settings: &Settings) -> Result<Node> {
    let kind = find_kind(&settings.text(Key::Process))?;
    let given = StageKeys::given_for_process(kind.keys, settings);
    if let Some(other) = given.get(Key::Kind.name())
        && find_kind(&other.to_string())?.name != kind.name
    {
        bail!(
            Value,
            "process={} sets this stage too, and contradicts kind={other}; leave one out, or rename the stage",
            kind.name
        );
    }
    new_node(PROCESS_STAGE, kind, &given)
}

fn named_node(name: &str, given: &GivenKeys) -> Result<Node> {
    if name == SAMPLES {
        bail!(
            Value,
            "that is the name of the buffer's samples; choose another name"
        );
    }
    let Some(kind) = given.get(Key::Kind.name()) else {
        bail!(
            Value,
            "it has no kind; set stage.{name}.kind to one of {}, or check the spelling of the stage's name",
            kind_names().join(", ")
        );
    };
    new_node(name, find_kind(&kind.abridged())?, given)
}

fn kind_names() -> Vec<&'static str> {
    KINDS.iter().map(|kind| kind.name).collect()
}

fn find_kind(name: &str) -> Result<&'static StageKind> {
    let name = name.trim();
    if let Some(kind) = KINDS
        .iter()
        .find(|kind| kind.name.eq_ignore_ascii_case(name))
    {
        return Ok(kind);
    }
    bail!(
        Value,
        "there is no kind \"{}\"; the nearest is \"{}\", and the kinds are {}",
        abridged_name(name),
        nearest(name, kind_names()),
        kind_names().join(", ")
    )
}

fn check_inputs_exist(node: &Node, nodes: &[Node]) -> Result<()> {
    let mut known = vec![SAMPLES];
    known.extend(nodes.iter().map(|other| other.name.as_str()));
    for input in node.inputs() {
        if !known.contains(&input.as_str()) {
            known.retain(|name| *name != node.name);
            bail!(
                Value,
                "there is no input \"{}\"; the nearest is \"{}\"",
                abridged_name(&input),
                nearest(&input, known)
            );
        }
    }
    Ok(())
}

fn sort_by_inputs(mut waiting: Vec<Node>) -> Result<Vec<Node>> {
    let mut sorted = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |node: &Node| waiting_input(node, &waiting).is_none();
        let Some(ready) = waiting.iter().position(is_ready) else {
            return Err(cycle_error(&waiting));
        };
        sorted.push(waiting.remove(ready));
    }
    Ok(sorted)
}

/// One of the `waiting` stages that `node` reads, if it reads any.
fn waiting_input<'a>(node: &Node, waiting: &'a [Node]) -> Option<&'a Node> {
    let inputs = node.inputs();
    waiting.iter().find(|other| inputs.contains(&other.name))
}

/// The error for stages that each wait for another of them. It follows their inputs until a stage comes again.
fn cycle_error(waiting: &[Node]) -> Error {
    let mut path: Vec<&str> = Vec::new();
    let mut node = &waiting[0];
    while !path.contains(&node.name.as_str()) {
        path.push(&node.name);
        node = waiting_input(node, waiting).unwrap_or(node);
    }
    let mut cycle: Vec<&str> = path
        .into_iter()
        .skip_while(|name| *name != node.name)
        .collect();
    cycle.push(&node.name);
    let cause = error!(
        Value,
        "the inputs make a cycle, in which {}; let one of these stages read {SAMPLES} or another stage",
        cycle.join(" reads ")
    );
    in_stage(&node.name, cause)
}
