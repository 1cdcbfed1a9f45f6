//! Finds the component behind a call: the innermost plugin, theme or drop-in on the stack.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use foldhash::HashMap;

use crate::clock::{self, Micros, SECOND};
use crate::insights::components::{Layout, Owner, Owners};
use crate::insights::{ComponentId, Sample};
use crate::php::zend::{self, Global, Zv};

/// The most frames looked at. Core's deepest wrappers, such as a query's cache priming, take under 20.
pub const DEPTH: usize = 32;
/// Evaluated code makes new file names without bound.
const MOST_FILES: usize = 4096;
const SURVEY_LIFETIME: Micros = 60 * SECOND;

/// The worker's last look at a site's folders.
static SURVEY: Global<Option<Survey>> = Global::new(None);

struct Survey {
    layout: Layout,
    owners: Owners,
    taken: Micros,
}

#[derive(Clone, Copy)]
enum Role {
    Transparent,
    /// It answers for the call if it is innermost and no component is found further out.
    Fallback(ComponentId),
    Component(ComponentId),
}

impl Role {
    /// The component, if this frame settles it.
    #[inline(always)]
    fn decide(self, fallback: &mut Option<ComponentId>) -> Option<ComponentId> {
        match self {
            Self::Component(component) => return Some(component),
            Self::Fallback(component) => *fallback = fallback.or(Some(component)),
            Self::Transparent => {}
        }
        None
    }
}

/// One request's files.
#[derive(Default)]
pub struct Attribution {
    roles: HashMap<(usize, u64), Role>,
    /// When this request first needed the survey.
    since: Option<Micros>,
}

impl Attribution {
    /// The component behind the running call.
    #[inline(always)]
    pub fn component(&mut self, sample: &mut Sample) -> ComponentId {
        let (mut fallback, mut last) = (None, (0, 0));
        let found = zend::find_on_stack(DEPTH, |file| {
            let identity = file.identity();
            if std::mem::replace(&mut last, identity) == identity {
                return None;
            }
            let role = self.roles.get(&identity).copied();
            role.unwrap_or_else(|| self.learn(identity, file.name(), sample)).decide(&mut fallback)
        });
        found.or(fallback).unwrap_or(ComponentId::UNKNOWN)
    }

    #[cold]
    fn learn(&mut self, identity: (usize, u64), file: &[u8], sample: &mut Sample) -> Role {
        let role = self.role(file, sample);
        if self.roles.len() == MOST_FILES {
            self.roles.clear();
        }
        self.roles.insert(identity, role);
        role
    }

    fn role(&mut self, file: &[u8], sample: &mut Sample) -> Role {
        match self.owner(file) {
            Owner::DropIn => Role::Transparent,
            Owner::Core => Role::Fallback(ComponentId::CORE),
            Owner::Unknown => Role::Fallback(ComponentId::UNKNOWN),
            Owner::Component(label) => Role::Component(sample.component(&label)),
        }
    }

    fn owner(&mut self, file: &[u8]) -> Owner {
        let mut survey = SURVEY.borrow_mut();
        let since = *self.since.get_or_insert_with(|| {
            let (now, layout) = (clock::monotonic(), layout());
            survey.take_if(|survey| now - survey.taken > SURVEY_LIFETIME || !survey.layout.extends(&layout));
            now
        });
        let owner = survey.get_or_insert_with(Survey::take).owners.of(file);
        // The file may be in a folder that has been linked or registered since the survey.
        if owner == Owner::Unknown
            && survey.as_ref().is_some_and(|survey| survey.taken < since || survey.layout != layout())
        {
            return survey.insert(Survey::take()).owners.of(file);
        }
        owner
    }
}

impl Survey {
    fn take() -> Self {
        let layout = layout();
        Self { owners: Owners::new(&layout), layout, taken: clock::monotonic() }
    }
}

/// The cache starts before WordPress defines the last of these, so they default as it will.
fn layout() -> Layout {
    let path = |value: &Zv| value.bytes().map(|bytes| PathBuf::from(OsStr::from_bytes(bytes)));
    let constant = |name| zend::constant(name).and_then(path);
    let root = constant("ABSPATH").unwrap_or_default();
    let content = constant("WP_CONTENT_DIR").unwrap_or_else(|| root.join("wp-content"));
    let mut themes = vec![content.join("themes")];
    if let Some(registered) = zend::variable("wp_theme_directories") {
        let registered = registered.array().into_iter().flat_map(|folders| folders.values()).filter_map(path);
        themes.extend(registered.filter(|folder| *folder != content.join("themes")));
    }
    Layout {
        plugins: constant("WP_PLUGIN_DIR").unwrap_or_else(|| content.join("plugins")),
        must_use: constant("WPMU_PLUGIN_DIR").unwrap_or_else(|| content.join("mu-plugins")),
        themes,
        root,
        content,
    }
}

/// The label of the component behind a call that went through `files`, the innermost first.
pub fn component_of<'a>(files: impl Iterator<Item = &'a [u8]>) -> String {
    let (mut sample, mut attribution) = (Sample::default(), Attribution::default());
    let mut fallback = None;
    let mut roles = files.map(|file| attribution.role(file, &mut sample));
    let component = roles.find_map(|role| role.decide(&mut fallback)).or(fallback);
    sample.label(component.unwrap_or(ComponentId::UNKNOWN)).to_owned()
}
