//! Routing and redirects on a real cluster.

use super::servers::Server;
use super::*;
use crate::link::cluster::State;
use crate::link::slot;

/// Two primaries with half of the slots each, and a third node without any.
fn start() -> [Server; 3] {
    let nodes =
        [(); 3].map(|()| Server::start(&["--cluster-enabled", "yes", "--cluster-node-timeout", "120000"]));
    for (index, node) in nodes.iter().enumerate() {
        node.call(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
    }
    for (node, slots) in nodes.iter().zip([0..8192, 8192..16_384]) {
        node.call(
            &slots.fold("CLUSTER ADDSLOTS".into(), |command: String, slot| command + &format!(" {slot}")),
        );
    }
    for (one, other) in [(0, 1), (0, 2), (1, 2)] {
        nodes[one].call(&format!("CLUSTER MEET 127.0.0.1 {}", nodes[other].port));
    }
    let knows_all = |node: &Server| node.text("CLUSTER NODES").matches("master").count() == 3;
    eventually(|| nodes.iter().all(|node| knows_all(node) && node.text("CLUSTER INFO").contains("state:ok")));
    nodes
}

fn begin_move(key: &str, source: &Server, target: &Server) {
    let slot = slot(key.as_bytes());
    target.call(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", source.text("CLUSTER MYID")));
    source.call(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", target.text("CLUSTER MYID")));
}

fn finish_move(key: &str, source: &Server, target: &Server) {
    source.call(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", target.port));
    for node in [target, source] {
        node.call(&format!("CLUSTER SETSLOT {} NODE {}", slot(key.as_bytes()), target.text("CLUSTER MYID")));
    }
}

#[test]
fn a_plain_host_leads_to_the_whole_cluster() {
    let nodes = start();
    for key in ["", "foo", "{a}b", "x{a}{b}", "{}a", "a{", "}{a}", "{{a}}", "é{é}"] {
        assert_eq!(
            nodes[0].call(&format!("CLUSTER KEYSLOT {key}")),
            Value::Int(slot(key.as_bytes()).into()),
            "{key}"
        );
    }
    let mut link = connected(&endpoint(nodes[2].port));
    assert!(link.is_cluster() && link.is_tracking() && link.primaries() == 2);
    let mut many = Batch::new();
    for number in 0..200 {
        many = fill(many, None, &[&format!("INCRBY key-{number} {number}")]);
    }
    let sizes = [0, 1].map(|primary| many.push_to(primary, &[b"DBSIZE"]));
    let values = link.run(&many).unwrap().values;
    assert_eq!(values[..200], (0..200).map(Value::Int).collect::<Vec<_>>());
    assert_eq!(sizes.map(|index| values[index].clone()), [nodes[0].call("DBSIZE"), nodes[1].call("DBSIZE")]);

    let replies = link.run(&batch(&["GET a", "GET b", "SET b 1", "GET b"])).unwrap();
    assert!(replies.invalidated_after(1, b"b") && !replies.invalidated_after(3, b"b"));
    assert!(!replies.invalidated_after(0, b"a"));
}

#[test]
fn a_moving_slot_loses_and_repeats_nothing() {
    let nodes = start();
    let [source, _, target] = &nodes;
    let (mut link, mut reader) = (connected(&endpoint(source.port)), connected(&endpoint(source.port)));
    let transaction = |batch| fill(batch, Some("b"), &["MULTI", "INCR {b}new", "EXEC"]);
    call(&mut link, "SET b 1").unwrap();
    call(&mut reader, "GET {b}new").unwrap();
    let before = reader.topology_id();

    begin_move("b", source, target);
    let replies = link.run(&batch(&["INCR b", "INCR {b}new"])).unwrap();
    assert_eq!(replies.values, [Value::Int(2), Value::Int(1)]);
    assert!(replies.invalidated_after(1, b"{b}new"));
    assert_eq!(new_request(&mut reader), [Event::Reset], "the source cannot announce a write on the target");
    assert_eq!(link.run(&transaction(Batch::new())).unwrap().values[2], Value::Array(vec![Value::Int(2)]));
    call(&mut link, "WATCH {b}new").unwrap();
    assert!(link.run(&transaction(Batch::continuing())).is_err());

    link.ready().unwrap();
    finish_move("b", source, target);
    assert_eq!(link.run(&batch(&["INCR b", "GET {b}new"])).unwrap().values, [Value::Int(3), bulk("2")]);
    assert!(events(&mut link).contains(&Event::Reset));
    eventually(|| {
        new_request(&mut reader);
        reader.primaries() == 3
    });
    assert_ne!(reader.topology_id(), before);
}

#[test]
fn the_state_ignores_heartbeats_and_ranks_a_failover_higher() {
    let state = |text: &str| State::from_nodes(&bulk(text)).unwrap();
    let before = state("a h:1@2 myself,master - 0 1 1 connected 0-99\nb h:3@4 slave a 0 1 1 connected\n");
    assert!(
        before == state("b h:3@4 slave a 5 9 1 disconnected\na h:1@2 myself,master - 7 8 1 connected 0-99\n")
    );
    assert!(before != state("a h:1@2 myself,master - 0 1 1 connected 0-99 [5->-b]\n"));
    assert!(
        state("a h:1@2 master,fail - 0 1 1 connected\nb h:3@4 master - 0 1 2 connected 0-99\n").rank
            > before.rank
    );
}
