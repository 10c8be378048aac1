//! A restore finds state by the ids of nodes and the names of columns.

use serde_json::{Value, json};

use crate::support::{Case, nodes, text};

fn ids(job: &Value) -> Vec<&str> {
    nodes(job).map(|node| text(&node["id"])).collect()
}

fn id_of_the_count(name: &str) -> String {
    let job = Case::own(name).job();
    let is_count = |node: &&Value| {
        node["stateful"] == true && node["spec"]["aggregates"][0]["function"] == "COUNT"
    };
    text(&nodes(&job).find(is_count).unwrap()["id"]).into()
}

#[test]
fn they_do_not_depend_on_flinks_ids() {
    let case = Case::own("union_of_totals");
    let mut renumbered = case.clone();
    for (list, fields) in [("nodes", &["id"][..]), ("edges", &["source", "target"])] {
        for item in renumbered.plan[list].as_array_mut().unwrap() {
            fields
                .iter()
                .for_each(|field| item[field] = json!(5000 - item[field].as_u64().unwrap()));
        }
    }
    renumbered.plan["nodes"].as_array_mut().unwrap().reverse();
    assert_eq!(ids(&renumbered.job()), ids(&case.job()));
}

#[test]
fn an_id_outlasts_the_changes_that_its_state_fits() {
    for name in ["count_mini", "count_filter_behind", "count_more_columns", "count_in_set"] {
        assert_eq!(id_of_the_count(name), id_of_the_count("count"), "{name}");
    }
    // The retraction of a row that was counted could no longer pass.
    assert_ne!(id_of_the_count("count_filter_ahead"), id_of_the_count("count"));
}

/// Users' checkpoints hold these, so a change here loses their state.
#[test]
fn they_stay_the_same_from_release_to_release() {
    assert_eq!(id_of_the_count("count"), "results/group_aggregate-ad5a6d07e79f");
    // This one depends on how an expression is written as SQL.
    assert_eq!(id_of_the_count("count_filter_ahead"), "results/group_aggregate-dbafc31e02b5");
    let job = Case::own("union_of_totals").job();
    let union = nodes(&job).filter(|node| node["kind"] == "union").last().unwrap();
    assert_eq!(union["columns"][1]["name"], "COUNT(*) | changes.id");
}

/// A retraction is looked up again, so with another table it would not find the row that was counted.
#[test]
fn an_id_has_the_table_in_which_retractions_are_looked_up() {
    let id = |table: &str| {
        let path = "temporalTable/lookupTableSource/table/identifier";
        let job = Case::own("counted_lookup").with("lookup", path, json!(table)).job();
        text(&nodes(&job).find(|node| node["stateful"] == true).unwrap()["id"]).to_owned()
    };
    assert_ne!(id("`c`.`d`.`dims`"), id("`c`.`d`.`others`"));
}
