//! Lists the devices, and opens the one that the settings ask for.

use std::sync::Arc;
use std::time::Duration;

use super::opencl::{self, OpenCl};
use super::{Backend, Device, host::Host};
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::available_memory;
use crate::settings::{Context, Key, Settings};

/// A device that can be opened.
#[derive(Clone, Debug)]
pub struct Listing {
    /// As the key `device` spells it.
    pub name: String,
    /// As its maker spells it.
    pub model: String,
    /// Its memory.
    pub bytes: u64,
    /// Whether it is a GPU.
    pub gpu: bool,
    /// Whether it offers AMD's DirectGMA.
    pub direct_gma: bool,
}

#[cfg(feature = "cuda")]
fn open_cuda(context: Option<u64>, number: usize) -> Result<Box<dyn Backend>> {
    use super::cuda::Cuda;
    Ok(Box::new(
        context.map_or_else(|| Cuda::primary(number), Cuda::within)?,
    ))
}

#[cfg(not(feature = "cuda"))]
fn open_cuda<T>(_: Option<u64>, _: usize) -> Result<T> {
    bail!(
        NoDevice,
        "this build has no CUDA; build with -DGPUSTREAM_CUDA=ON, or use device=opencl"
    )
}

/// The devices of one kind, or why there are none.
pub fn list(kind: &str) -> Result<Vec<Listing>> {
    match kind {
        #[cfg(feature = "cuda")]
        "cuda" => super::cuda::list(),
        #[cfg(not(feature = "cuda"))]
        "cuda" => open_cuda(None, 0),
        "opencl" => opencl::list(),
        _ => {
            let (info, bytes) = (
                Host::default().info().clone(),
                available_memory().unwrap_or(0),
            );
            Ok(vec![Listing {
                name: info.name,
                model: info.model,
                bytes,
                gpu: false,
                direct_gma: false,
            }])
        }
    }
}

fn named(kind: &str, number: usize, bound: Duration) -> Result<Box<dyn Backend>> {
    let count = list(kind)?.len();
    if number >= count {
        bail!(
            NoDevice,
            "there is no {kind}:{number}, as {kind} has {count} device(s); `gpustream devices` lists them"
        );
    }
    match kind {
        "cuda" => open_cuda(None, number),
        "opencl" => Ok(Box::new(OpenCl::new(number, bound)?)),
        _ => Ok(Box::new(Host::default())),
    }
}

/// The best device. A card can write only to CUDA or to DirectGMA, so `for_card` prefers those.
fn best(for_card: bool, bound: Duration) -> Result<Box<dyn Backend>> {
    let mut passed_over = String::new();
    for kind in ["cuda", "opencl"] {
        let opened = list(kind).and_then(|all| {
            let direct = all.iter().position(|device| for_card && device.direct_gma);
            match direct.or(all.iter().position(|device| device.gpu)) {
                Some(number) => named(kind, number, bound),
                None => bail!(NoDevice, "it shows no GPU"),
            }
        });
        match opened {
            Ok(backend) => {
                log!(
                    Info,
                    "device=auto took {}, the first GPU{passed_over}",
                    backend.info().name
                );
                return Ok(backend);
            }
            Err(why) => passed_over += &format!(". Not {kind}: {why}"),
        }
    }
    log!(Info, "device=auto took the host{passed_over}");
    named("host", 0, bound)
}

/// Opens the device of `settings`.
pub fn open(settings: &Settings) -> Result<Arc<Device>> {
    let (asked, bound) = (settings.text(Key::Device), settings.millis(Key::WatchdogMs));
    let (kind, number) = asked.split_once(':').unwrap_or((&asked, "0"));
    let backend = match (settings.context, kind) {
        (Some(Context::Cuda(context)), "auto" | "cuda") => {
            list("cuda").and_then(|_| open_cuda(Some(context), 0))?
        }
        (Some(Context::OpenCl(context, device)), "auto" | "opencl") => {
            Box::new(OpenCl::within(context, device, bound)?)
        }
        (Some(_), _) => bail!(
            Value,
            "device={asked} contradicts the context that was handed in; leave device out"
        ),
        (None, "auto") => best(settings.text(Key::Source) == "adq7", bound)?,
        (None, _) => named(kind, number.parse().unwrap_or(usize::MAX), bound)?,
    };
    let name = &backend.info().name;
    if settings.context.is_some() && asked.contains(':') && *name != asked {
        bail!(
            Value,
            "device={asked} contradicts the context that was handed in, which is on {name}; leave device out"
        );
    }
    Device::new(backend, bound)
}

/// A line for each device, and one for each kind that has none.
pub fn describe_all() -> String {
    let line = |device: Listing| {
        let extras = [
            (!device.gpu && device.name != "host", ", not a GPU"),
            (device.direct_gma, ", DirectGMA"),
        ];
        let extras: String = extras
            .iter()
            .filter(|extra| extra.0)
            .map(|extra| extra.1)
            .collect();
        format!(
            "{:<10}{}, {:.1} GiB{extras}\n",
            device.name,
            device.model,
            device.bytes as f64 / f64::from(1 << 30)
        )
    };
    let lines = |kind: &str| {
        list(kind).map_or_else(
            |why| format!("{kind:<10}none: {why}\n"),
            |all| all.into_iter().map(line).collect(),
        )
    };
    ["cuda", "opencl", "host"].map(lines).concat()
}
