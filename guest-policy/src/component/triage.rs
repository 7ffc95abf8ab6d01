//! Runs a [`Triage`] as the world `triage`.

use super::wit::request;
use super::{bad_config, log_panics, read_call, read_operation};
use crate::{Call, Model, Prompt, Reply, Triage};
use bindings::toolgate::policy::model;
use serde_json::{Map, Value};

#[allow(unsafe_code, reason = "generated bindings")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "triage",
        pub_export_macro: true,
        export_macro_name: "export_triage_world",
        with: {
            "toolgate:policy/request@1.0.0": crate::component::wit::request,
            "toolgate:policy/log@1.0.0": crate::component::wit::log,
        },
    });
}

/// Makes a [`Triage`](crate::Triage) the component's export.
#[macro_export]
macro_rules! export_triage {
    ($policy:ty) => {
        #[allow(unsafe_code, reason = "generated bindings")]
        const _: () = {
            use $crate::component::triage::{bindings, judge};
            struct Export;
            impl bindings::Guest for Export {
                fn judge(call: bindings::Call) -> Result<bindings::Opinion, String> {
                    judge::<$policy>(&call)
                }
            }
            #[cfg(target_arch = "wasm32")]
    bindings::export_triage_world!(Export with_types_in bindings);
            let _ = Export;
        };
    };
}

/// Asks the judge about the call.
pub fn judge<T: Triage>(request: &request::Call) -> Result<bindings::Opinion, String> {
    log_panics();
    let mut settings = Map::new();
    for json in ["judge", "config"].into_iter().filter_map(|name| request.setting(name)) {
        let layer: Option<Map<String, Value>> = serde_json::from_str(&json).map_err(bad_config)?;
        settings.extend(layer.into_iter().flatten().filter(|(_, value)| !value.is_null()));
    }
    let policy: T = serde_json::from_value(settings.into()).map_err(bad_config)?;
    let call = Call {
        operations: request.operations().iter().map(read_operation).collect(),
        user_messages: request.context("user-messages"),
        ..read_call(request)?
    };
    let opinion = policy.judge(&call, &HostModel)?;
    let given = bindings::Opinion::new(opinion.verdict.into(), &opinion.reason);
    for (name, value) in &opinion.notes {
        given.note(name, value);
    }
    Ok(given)
}

struct HostModel;

impl Model for HostModel {
    fn complete(&self, prompt: &Prompt) -> Result<Reply, String> {
        let sent = model::Prompt::new(&prompt.system, &prompt.user);
        if let Some(schema) = &prompt.schema {
            sent.set_schema(schema);
        }
        let reply = model::complete(sent)?;
        Ok(Reply { text: reply.text(), model: reply.model() })
    }
}
