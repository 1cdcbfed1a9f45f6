//! One log file: who may own it, and how it is changed without losing a line.

use std::cell::Cell;
use std::fs::{self, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::contents::{Entry, HEADER, LogContents, MAX_BYTES};

/// How long a process that was stopped while it held the lock may delay a request.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

/// File times are coarse: two changes this close together can look like one.
const TIME_RESOLUTION_SECONDS: u64 = 2;

/// Inode, size and change time.
type Version = (u64, u64, i64, i64);

fn version(metadata: &Metadata) -> Version {
    (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

/// A log file, with what it held when it was last read.
pub(super) struct LogFile {
    path: PathBuf,
    content_dir: PathBuf,
    /// Whether it lies in the temporary directory, where any local user can create files.
    exposed: bool,
    /// The version that `contents` is known to reflect.
    known: Option<Version>,
    /// Whether this request has waited for the lock in vain. It then tries without waiting.
    has_timed_out: Cell<bool>,
    pub contents: LogContents,
}

impl LogFile {
    pub fn new(path: PathBuf, content_dir: PathBuf, exposed: bool) -> LogFile {
        LogFile {
            path,
            content_dir,
            exposed,
            known: None,
            has_timed_out: Cell::new(false),
            contents: LogContents::default(),
        }
    }

    pub fn start_request(&self) {
        self.has_timed_out.set(false);
    }

    /// Brings `contents` up to date, with one system call if the file is absent or unchanged.
    pub fn refresh(&mut self, now: u64) {
        let metadata = fs::symlink_metadata(&self.path).ok();
        if metadata.as_ref().map(version).is_some_and(|current| Some(current) == self.known) {
            return;
        }
        self.known = None;
        self.contents = LogContents::default();
        let Some(metadata) = metadata.filter(|metadata| metadata.len() > 0 && self.trusts(metadata)) else {
            return;
        };
        let contents = self.open(OpenOptions::new().read(true)).and_then(|file| {
            // Without the lock the worst outcome is a torn line, which counts as everything.
            let _ = self.wait_for_lock(|| file.try_lock_shared());
            read(&file)
        });
        match contents {
            Ok(contents) => {
                self.contents = contents;
                if now.abs_diff(metadata.ctime().unsigned_abs()) > TIME_RESOLUTION_SECONDS {
                    self.known = Some(version(&metadata));
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(_) => self.contents.entries.push(unreadable(&metadata)),
        }
    }

    /// Adds entries at the end. They outlive this process once this returns.
    pub fn append(&self, entries: &[Entry]) -> io::Result<()> {
        let (file, length) = self.lock_for_writing(true)?;
        let mut text = if length == 0 { HEADER.to_owned() } else { String::new() };
        text.extend(entries.iter().map(Entry::to_string));
        if length + text.len() as u64 <= MAX_BYTES as u64 {
            return file.write_all_at(text.as_bytes(), length);
        }
        let mut contents = read(&file)?;
        contents.entries.extend_from_slice(entries);
        contents.shrink();
        rewrite(&file, &contents)
    }

    /// Changes the contents under the lock.
    pub fn edit(&self, create: bool, change: impl FnOnce(&mut LogContents)) -> io::Result<()> {
        let (file, _) = self.lock_for_writing(create)?;
        let mut contents = read(&file)?;
        change(&mut contents);
        if contents.to_string().len() > MAX_BYTES {
            contents.shrink();
        }
        // An exposed file stays, so that no other user can take its name.
        if contents.is_empty() && !self.exposed && fs::remove_file(&self.path).is_ok() {
            return Ok(());
        }
        rewrite(&file, &contents)
    }

    /// Whoever can write `wp-content` controls the site anyway. Elsewhere the owner matters.
    fn trusts(&self, metadata: &Metadata) -> bool {
        let owner = metadata.uid();
        metadata.is_file()
            && (!self.exposed
                || metadata.nlink() <= 1
                    && (owner == 0
                        || owner == crate::link::user_id()
                        || fs::metadata(&self.content_dir).is_ok_and(|content| content.uid() == owner)))
    }

    fn open(&self, options: &mut OpenOptions) -> io::Result<File> {
        let file = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&self.path)?;
        if self.trusts(&file.metadata()?) { Ok(file) } else { Err(ErrorKind::PermissionDenied.into()) }
    }

    /// The locked file and its length. A replayer may remove the file while this waits for the lock.
    fn lock_for_writing(&self, create: bool) -> io::Result<(File, u64)> {
        for _ in 0..64 {
            let file = match self.open(OpenOptions::new().read(true).write(true)) {
                Err(error) if create && error.kind() == ErrorKind::NotFound => match self.create() {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                    created => created?,
                },
                opened => opened?,
            };
            self.wait_for_lock(|| file.try_lock())?;
            let metadata = file.metadata()?;
            if fs::symlink_metadata(&self.path).is_ok_and(|named| named.ino() == metadata.ino()) {
                return Ok((file, metadata.len()));
            }
        }
        Err(ErrorKind::ResourceBusy.into())
    }

    /// On a file system without locks this succeeds: an unlocked write beats none.
    fn wait_for_lock(&self, try_lock: impl Fn() -> Result<(), TryLockError>) -> io::Result<()> {
        let started = Instant::now();
        while matches!(try_lock(), Err(TryLockError::WouldBlock)) {
            if self.has_timed_out.get() || started.elapsed() > LOCK_TIMEOUT {
                self.has_timed_out.set(true);
                return Err(ErrorKind::TimedOut.into());
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }

    /// Gives a new file the owner and group of `wp-content`, as far as this user may, so that a
    /// pool can apply what a command run by root recorded. Keys can be secrets: others get nothing.
    fn create(&self) -> io::Result<File> {
        let file = self.open(OpenOptions::new().read(true).write(true).create_new(true).mode(0o600))?;
        if let Ok(content) = fs::metadata(&self.content_dir) {
            let mut mode = 0o600;
            if fchown(&file, None, Some(content.gid())).is_ok() {
                mode |= 0o040 | (content.mode() & 0o020);
            }
            if !self.exposed && content.mode() & 0o002 != 0 {
                mode |= 0o066;
            }
            // Either may be refused, and the file then serves this user alone.
            let _ = file.set_permissions(Permissions::from_mode(mode));
            let _ = fchown(&file, Some(content.uid()), None);
        }
        Ok(file)
    }
}

fn unreadable(metadata: &Metadata) -> Entry {
    Entry::unreadable(format!("{:?}", version(metadata)).as_bytes())
}

fn read(file: &File) -> io::Result<LogContents> {
    let mut text = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut text)?;
    if text.len() > MAX_BYTES {
        return Ok(LogContents { entries: vec![unreadable(&file.metadata()?)], ..LogContents::default() });
    }
    Ok(LogContents::read(&text))
}

/// Overwrites in place, which keeps the owner and needs no right to the directory. A kill halfway
/// loses nothing: entries only move towards the start, and the line it tears counts as everything.
fn rewrite(file: &File, contents: &LogContents) -> io::Result<()> {
    let text = contents.to_string();
    file.write_all_at(text.as_bytes(), 0)?;
    file.set_len(text.len() as u64)
}
