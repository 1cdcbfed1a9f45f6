use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use proptest::prelude::*;
use tempfile::TempDir;

use super::KeyCondition;
use super::contents::{Entry, HEADER, LogContents, MAX_BYTES, When, fresh_id};
use super::log::{SECOND_REPLAY_DELAY, unix_time};
use super::{Invalidation, InvalidationLog, LogLocation, parse};
use crate::key::DataKey;

struct Site {
    content: TempDir,
    temp: TempDir,
}

impl Site {
    fn new() -> Site {
        Site { content: TempDir::new().unwrap(), temp: TempDir::new().unwrap() }
    }

    fn location(&self, prefix: &str) -> LogLocation {
        LogLocation {
            content_dir: self.content.path().into(),
            temp_dir: self.temp.path().into(),
            db_name: "wordpress".into(),
            table_prefix: "wp_".into(),
            prefix: prefix.into(),
        }
    }

    fn invalidation_log(&self, prefix: &str) -> InvalidationLog {
        InvalidationLog::new(&self.location(prefix))
    }

    /// The path of the file in `wp-content`, which is left absent.
    fn path(&self) -> PathBuf {
        self.invalidation_log("probe").record_pending(&[Invalidation::Everything], false);
        let path = only_file(&self.content);
        fs::remove_file(&path).unwrap();
        path
    }
}

fn only_file(directory: &TempDir) -> PathBuf {
    let paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 1);
    paths[0].clone()
}

fn key(name: impl ToString) -> Invalidation {
    key_in("posts", name, KeyCondition::Always)
}

fn key_in(group: &str, name: impl ToString, condition: KeyCondition) -> Invalidation {
    Invalidation::Key(
        DataKey { scope: Some(1), group: group.into(), key: name.to_string().into_bytes() },
        condition,
    )
}

fn apply_invalidations(invalidation_log: &mut InvalidationLog) -> Vec<Invalidation> {
    let Some(replay_batch) = invalidation_log.pending() else { return Vec::new() };
    let invalidations = replay_batch.invalidations().to_vec();
    invalidation_log.acknowledge_batch(replay_batch);
    invalidations
}

/// A file as the drop-in writes it without the extension.
fn for_every_prefix(invalidations: impl Iterator<Item = Invalidation>) -> String {
    let entries = invalidations
        .map(|invalidation| Entry { id: fresh_id(), prefix_id: None, when: When::Now, invalidation })
        .collect();
    LogContents { entries, ..LogContents::default() }.to_string()
}

#[test]
fn another_process_applies_once_and_the_file_goes() {
    let site = Site::new();
    site.invalidation_log("a").record_pending(&[key(1), key(2), key(1)], false);
    assert!(fs::read_to_string(only_file(&site.content)).unwrap().starts_with(HEADER));

    drop(site.invalidation_log("a").pending());
    assert_eq!(site.invalidation_log("a").count_pending(), 2);
    assert_eq!(apply_invalidations(&mut site.invalidation_log("a")), [key(2), key(1)]);
    assert_eq!(fs::read_dir(&site.content).unwrap().count(), 0);
}

#[test]
fn an_invalidation_recorded_again_during_its_replay_stays() {
    let site = Site::new();
    let (mut writer, mut replayer_id) = (site.invalidation_log("a"), site.invalidation_log("a"));
    writer.record_pending(&[key(1)], false);
    let replay_batch = replayer_id.pending().unwrap();
    writer.record_pending(&[key(1)], false);
    replayer_id.acknowledge_batch(replay_batch);
    assert_eq!(apply_invalidations(&mut replayer_id), [key(1)]);
}

#[test]
fn an_uncertain_write_is_invalidated_twice() {
    let site = Site::new();
    let mut invalidation_log = site.invalidation_log("a");
    invalidation_log.record_pending(&[key("sure")], false);
    invalidation_log.record_pending(&[key("unsure")], true);
    let now = unix_time();
    let replay_batch = invalidation_log.pending_at(now).unwrap();
    invalidation_log.acknowledge_batch_at(replay_batch, now);

    let mut later = site.invalidation_log("a");
    assert!(later.pending_at(now + SECOND_REPLAY_DELAY - 1).is_none());
    let replay_batch = later.pending_at(now + SECOND_REPLAY_DELAY).unwrap();
    assert_eq!(replay_batch.invalidations(), [key("unsure")]);
    later.acknowledge_batch(replay_batch);
    assert!(later.pending_at(now + 1000).is_none());
}

#[test]
fn prefixes_apply_only_their_own_invalidations() {
    let site = Site::new();
    site.invalidation_log("a").record_pending(&[Invalidation::Everything], false);
    site.invalidation_log("b").record_pending(&[key(1)], false);
    assert_eq!(apply_invalidations(&mut site.invalidation_log("b")), [key(1)]);
    assert_eq!(apply_invalidations(&mut site.invalidation_log("a")), [Invalidation::Everything]);
}

#[test]
fn every_prefix_applies_an_entry_without_a_prefix_once() {
    let site = Site::new();
    fs::write(site.path(), for_every_prefix([key(1)].into_iter())).unwrap();
    for prefix in ["a", "b"] {
        assert_eq!(apply_invalidations(&mut site.invalidation_log(prefix)), [key(1)]);
        assert_eq!(apply_invalidations(&mut site.invalidation_log(prefix)), []);
    }
}

#[test]
fn a_prefix_that_fell_far_behind_flushes() {
    let site = Site::new();
    let path = site.path();
    fs::write(&path, for_every_prefix((0..2000).map(key))).unwrap();
    assert_eq!(apply_invalidations(&mut site.invalidation_log("a")).len(), 2000);
    assert!(fs::metadata(&path).unwrap().len() < 16 * 1024);
    assert_eq!(apply_invalidations(&mut site.invalidation_log("a")), []);
    assert_eq!(apply_invalidations(&mut site.invalidation_log("b")), [Invalidation::Everything]);
}

#[test]
fn repeats_never_add_up_to_a_flush() {
    let site = Site::new();
    let mut invalidation_log = site.invalidation_log("a");
    let invalidations: Vec<Invalidation> = (0..100).map(key).collect();
    (0..200).for_each(|_| invalidation_log.record_pending(&invalidations, false));
    assert_eq!(
        apply_invalidations(&mut invalidation_log).into_iter().collect::<HashSet<_>>(),
        invalidations.into_iter().collect()
    );
}

#[test]
fn an_overflow_flushes_only_the_affected_group_of_that_prefix() {
    let site = Site::new();
    site.invalidation_log("b").record_pending(&[key("b")], false);
    let mut invalidation_log = site.invalidation_log("a");
    let transient = key_in("transient", "t", KeyCondition::Before(5));
    invalidation_log.record_pending(std::slice::from_ref(&transient), false);
    for batch in 0..30 {
        invalidation_log.record_pending(&(0..500).map(|n| key(batch * 500 + n)).collect::<Vec<_>>(), false);
        assert!(fs::metadata(only_file(&site.content)).unwrap().len() <= MAX_BYTES as u64);
    }
    let unshared = invalidation_log.take_unshared().iter().filter_map(|line| parse(line)).collect();
    for invalidations in [unshared, apply_invalidations(&mut invalidation_log)] {
        let is_post = |invalidation: &Invalidation| matches!(invalidation, Invalidation::Key(key, _) if key.group == b"posts");
        let others: HashSet<_> =
            Vec::into_iter(invalidations).filter(|invalidation| !is_post(invalidation)).collect();
        assert_eq!(others, HashSet::from([Invalidation::Group(b"posts".to_vec()), transient.clone()]));
    }
    assert_eq!(apply_invalidations(&mut site.invalidation_log("b")), [key("b")]);
}

#[test]
fn the_latest_invalidation_of_a_key_covers_the_earlier_ones() {
    let site = Site::new();
    let mut invalidation_log = site.invalidation_log("a");
    invalidation_log
        .record_pending(&[3, 9, 4].map(|time| key_in("g", "k", KeyCondition::Before(time))), false);
    assert_eq!(apply_invalidations(&mut invalidation_log), [key_in("g", "k", KeyCondition::Before(9))]);
}

#[test]
fn a_huge_key_is_recorded_as_its_group() {
    let site = Site::new();
    let mut invalidation_log = site.invalidation_log("a");
    invalidation_log.record_pending(&[key("k".repeat(1 << 20))], false);
    assert_eq!(invalidation_log.take_unshared(), ["group posts"]);
    assert!(invalidation_log.take_unshared().is_empty());
    assert_eq!(apply_invalidations(&mut invalidation_log), [Invalidation::Group(b"posts".to_vec())]);
}

#[test]
fn a_torn_or_oversized_file_flushes_once() {
    let whole = for_every_prefix([key("long-name")].into_iter());
    for text in [whole[..whole.len() - 3].to_owned(), "\n".repeat(MAX_BYTES + 1)] {
        let site = Site::new();
        fs::write(site.path(), text).unwrap();
        assert_eq!(apply_invalidations(&mut site.invalidation_log("a")), [Invalidation::Everything]);
        site.invalidation_log("a").record_pending(&[key(1)], false);
        assert_eq!(apply_invalidations(&mut site.invalidation_log("a")), [key(1)]);
    }
}

#[test]
fn a_rewrite_cut_at_any_byte_loses_nothing() {
    let entry =
        |n| Entry { id: n, prefix_id: Some(7), when: When::Now, invalidation: key("k".repeat(n as usize)) };
    let mut contents = LogContents { entries: (1..8).map(entry).collect(), ..LogContents::default() };
    let old = contents.to_string().into_bytes();
    contents.strike(7, &HashSet::from([1, 4]));
    let new = contents.to_string().into_bytes();
    for cut in 0..=new.len() {
        let left = LogContents::read(&[&new[..cut], &old[cut..]].concat()).entries;
        let flushes = left.iter().any(|entry| entry.invalidation == Invalidation::Everything);
        assert!(flushes || contents.entries.iter().all(|entry| left.contains(entry)), "cut at {cut}");
    }
}

#[test]
fn falls_back_to_the_temporary_directory_and_then_to_memory() {
    let site = Site::new();
    let mut location = site.location("a");
    location.content_dir.push("absent");
    InvalidationLog::new(&location).record_pending(&[key(1)], false);
    assert_eq!(fs::metadata(only_file(&site.temp)).unwrap().mode() & 0o777, 0o600);
    assert_eq!(apply_invalidations(&mut InvalidationLog::new(&location)), [key(1)]);

    location.temp_dir.push("absent");
    let mut invalidation_log = InvalidationLog::new(&location);
    invalidation_log.record_pending(&[key(2)], false);
    assert_eq!(apply_invalidations(&mut invalidation_log), [key(2)]);
    assert_eq!(apply_invalidations(&mut invalidation_log), []);
}

#[test]
fn never_writes_through_a_link() {
    let site = Site::new();
    let target = tempfile::NamedTempFile::new().unwrap();
    symlink(target.path(), site.path()).unwrap();
    site.invalidation_log("a").record_pending(&[key(1)], false);
    assert_eq!(fs::read(target.path()).unwrap(), b"");
    assert_eq!(apply_invalidations(&mut site.invalidation_log("a")), [key(1)]);
}

#[test]
fn a_file_is_as_private_as_wp_content_allows() {
    for (directory, file) in [(0o755, 0o640), (0o775, 0o660), (0o777, 0o666)] {
        let site = Site::new();
        fs::set_permissions(&site.content, fs::Permissions::from_mode(directory)).unwrap();
        site.invalidation_log("a").record_pending(&[key(1)], false);
        assert_eq!(fs::metadata(only_file(&site.content)).unwrap().mode() & 0o777, file);
    }
}

#[test]
fn concurrent_writers_and_replayers_lose_nothing() {
    let site = Site::new();
    let applied: HashSet<Invalidation> = std::thread::scope(|scope| {
        let site = &site;
        let work = |thread: usize| {
            scope.spawn(move || {
                let mut invalidation_log = site.invalidation_log("a");
                let round = |n| {
                    site.invalidation_log("a").record_pending(&[key(thread * 1000 + n)], false);
                    apply_invalidations(&mut invalidation_log)
                };
                (0..100).flat_map(round).collect::<Vec<_>>()
            })
        };
        let threads: Vec<_> = (0..4).map(work).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!((0..4).all(|thread| (0..100).all(|n| applied.contains(&key(thread * 1000 + n)))));
    assert_eq!(site.invalidation_log("a").count_pending(), 0);
}

fn any_invalidation() -> impl Strategy<Value = Invalidation> {
    let name = || proptest::collection::vec(any::<u8>(), 0..12);
    prop_oneof![
        (any::<Option<u64>>(), name(), name(), any::<u64>(), 0..5usize).prop_map(
            |(scope, group, key, number, kind)| {
                use KeyCondition::{Always, Before, BeforeWall, Fence, Token};
                let conditions = [Always, Before(number), BeforeWall(number), Fence(number), Token(number)];
                Invalidation::Key(DataKey { scope, group, key }, conditions[kind])
            }
        ),
        name().prop_map(Invalidation::Group),
        any::<Option<u64>>().prop_map(Invalidation::Scope),
        name().prop_map(Invalidation::Tag),
        name().prop_map(Invalidation::Literal),
        Just(Invalidation::Everything),
        (name(), any::<u64>())
            .prop_map(|(group, time)| Invalidation::Once(Box::new(Invalidation::Group(group)), time)),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_line_is_inert_text_and_reads_back(invalidation in any_invalidation()) {
        let line = invalidation.to_string();
        prop_assert!(line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" %-_.~".contains(&byte)));
        prop_assert_eq!(parse(&line), Some(invalidation));
    }
}
