//! The facts as text for people and for models, and as numbers.

mod annotate;
mod phrases;
mod prompt;
mod vector;

use crate::facts::KernelFacts;

/// What `warpsmith analyze --json` prints.
#[derive(schemars::JsonSchema)]
#[schemars(title = "warpsmith analyze")]
#[expect(dead_code, reason = "it exists for its schema")]
struct Document {
    format: u32,
    kernels: Vec<KernelFacts>,
}

/// The JSON Schema of a document that holds `format` and `kernels`.
pub fn json_schema() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
    settings.into_generator().into_root_schema_for::<Document>().to_value()
}
