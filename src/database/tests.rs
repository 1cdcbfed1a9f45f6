use super::*;
use crate::invalidation_log::{Invalidation, KeyCondition};
use crate::key::DataKey;
use crate::record::Role;

const MAIN: Link = Link { id: 1, is_main: true };
const OTHER: Link = Link { id: 2, is_main: false };

fn create_key(group: &str, key: impl ToString) -> DataKey {
    DataKey { scope: Some(1), group: group.into(), key: key.to_string().into() }
}

fn run_sql(connections: &mut Connections, link: Link, sql: &str) -> Cleanup {
    connections.apply(link, &parse_statement(sql.as_bytes()).unwrap(), Completion::Succeeded)
}

#[test]
fn statements_are_classified_as_people_write_them() {
    use Statement::*;
    let cases = [
        ("SELECT 'BEGIN'", Read),
        ("(SELECT 1) UNION (SELECT 2)", Read),
        ("/* COMMIT */ -- x\n# y\n update t set a = 1", Write),
        ("\n begin work;", Begin),
        ("/*!50000 START TRANSACTION */", Begin),
        ("START SLAVE", Write),
        ("BEGIN NOT ATOMIC END", Opaque),
        ("COMMIT WORK AND CHAIN", Commit { chain: true }),
        ("COMMIT AND NO CHAIN", Commit { chain: false }),
        ("rollback;", Rollback { chain: false }),
        ("ROLLBACK WORK TO SAVEPOINT `Row 1`", RollbackTo(b"row 1".into())),
        ("SAVEPOINT Row1", Savepoint(b"row1".into())),
        ("RELEASE SAVEPOINT row1", Release(b"row1".into())),
        ("SET NAMES 'utf8', @@session.autocommit:='OFF'", Autocommit(false)),
        ("SET SESSION autocommit=1", Autocommit(true)),
        ("SET GLOBAL autocommit=0", Read),
        (r"SET @autocommit = 0, @note = 'it\'s autocommit = 0'", Read),
        ("SET STATEMENT max_statement_time=1 FOR DELETE FROM t", Write),
        ("CREATE OR REPLACE TEMPORARY TABLE t (a INT)", Read),
        ("DROP TABLE t", ImplicitCommit),
        ("XA COMMIT 'x' ONE PHASE", Commit { chain: false }),
        ("CALL p()", Opaque),
        ("", Read),
    ];
    for (sql, expected) in cases {
        assert_eq!(parse_statement(sql.as_bytes()), Some(expected), "{sql}");
    }
    assert_eq!(parse_statement(b"DELETE FROM t /* oxide-cache */"), None);
    assert_eq!(parse_statements(b"BEGIN; DO ';COMMIT'; ROLLBACK"), [Begin, Read, Rollback { chain: false }]);
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_gives_at_most_one_statement_per_semicolon(sql in r#"(SET |ROLLBACK TO |[/*!M#;'"`\\ a\n-]){0,20}"#) {
        proptest::prop_assert!(parse_statements(sql.as_bytes()).len() <= sql.matches(';').count() + 1);
    }
}

#[test]
fn writes_are_classified_by_the_table() {
    use GroupKind::{Data, Queries, Rows};
    use WriteKind::{Fill, Lock, RowChange, Value};
    let miss = |has_queried| PriorRead::Miss { has_queried, is_confirmed: true };
    let cases = [
        // is_add, group, has_ttl, prior, is_read_only
        ((true, Rows, false, PriorRead::None, false), Fill, Role::Copy),
        ((true, Rows, true, PriorRead::None, false), Lock, Role::Lock),
        ((true, Rows, true, miss(false), false), Lock, Role::Lock),
        ((true, Rows, true, miss(true), false), Fill, Role::Copy),
        ((true, Rows, true, PriorRead::Value, false), Fill, Role::Copy),
        ((false, Rows, false, miss(true), true), Fill, Role::Copy),
        ((false, Rows, false, miss(true), false), RowChange, Role::Copy),
        ((false, Rows, true, PriorRead::Lock { is_own: true }, false), Lock, Role::Lock),
        ((false, Queries, false, PriorRead::Value, false), Fill, Role::Copy),
        ((false, Queries, false, PriorRead::None, true), RowChange, Role::Copy),
        ((true, Data, false, PriorRead::None, false), Lock, Role::Lock),
        ((true, Data, true, miss(true), false), Value, Role::Copy),
        ((false, Data, true, miss(true), true), Value, Role::Data),
    ];
    for ((is_add, group, has_ttl, prior, is_read_only), kind, role) in cases {
        let facts = WriteFacts {
            is_add,
            group,
            has_ttl,
            prior,
            is_read_only,
            is_scalar: true,
            is_flag: false,
            is_transient: false,
            is_page_view: false,
            in_transaction: false,
        };
        assert_eq!((facts.classify(), facts.choose_role()), (kind, role), "{facts:?}");
    }
}

#[test]
fn a_transaction_ends_only_on_its_own_connection() {
    let (mut connections, key) = (Connections::new(), create_key("posts", 1));
    run_sql(&mut connections, MAIN, "BEGIN");
    connections.record_change(&key, Change::Invalidated);
    for sql in ["COMMIT", "CREATE TABLE t (a INT)", "BEGIN", "ROLLBACK"] {
        assert_eq!(run_sql(&mut connections, OTHER, sql), Cleanup::default(), "{sql}");
        assert!(connections.hides(&key));
    }
    let invalidations = run_sql(&mut connections, MAIN, "COMMIT").invalidations;
    assert_eq!(invalidations, [Invalidation::Key(key, KeyCondition::UnlessLock)]);
    assert!(connections.is_idle());
}

#[test]
fn a_deadlock_rolls_back_and_a_syntax_error_does_nothing() {
    let (mut connections, key) = (Connections::new(), create_key("transient", "t"));
    run_sql(&mut connections, MAIN, "BEGIN");
    connections.record_change(&key, Change::Stored(7));
    connections.apply(MAIN, &Statement::ImplicitCommit, Completion::Failed(1064));
    assert!(connections.in_transaction());
    let cleanup = connections.apply(MAIN, &Statement::Write, Completion::Failed(1213));
    assert_eq!(cleanup.invalidations, [Invalidation::Key(key, KeyCondition::Token(7))]);
    assert!(connections.is_idle());
}

#[test]
fn a_rollback_to_a_savepoint_touches_only_what_followed_it() {
    let mut connections = Connections::new();
    run_sql(&mut connections, MAIN, "BEGIN");
    for row in 0..100 {
        let keys = [create_key("posts", row), create_key("posts", "last_changed")];
        run_sql(&mut connections, MAIN, "SAVEPOINT row");
        keys.iter().for_each(|key| connections.record_change(key, Change::Invalidated));
        if row % 4 == 0 {
            let cleanup = run_sql(&mut connections, MAIN, "ROLLBACK TO row");
            assert_eq!(cleanup.discarded, keys.map(|key| Invalidation::Key(key, KeyCondition::Always)));
            assert_eq!(cleanup.invalidations, []);
        }
    }
    assert_eq!(run_sql(&mut connections, MAIN, "COMMIT").invalidations.len(), 101);
}
