//! The metadata keys that readers need.

/// The starts of keys by which readers decode data, or shift dates.
const VITAL: [&str; 8] = [
    "avro.codec",
    "avro.schema",
    "org.apache.spark.legacy",
    "org.apache.spark.timeZone",
    "org.apache.spark.version",
    "writer.date.proleptic",
    "writer.time.zone",
    "writer.zone.conversion",
];

/// Whether values would change without this key.
pub fn is_vital(key: &str) -> bool {
    VITAL.iter().any(|start| key.starts_with(start))
}
