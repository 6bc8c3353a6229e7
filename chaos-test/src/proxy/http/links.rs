//! Points a reply's redirect and links at the proxy, or what follows them would go unseen.

use http::{HeaderMap, HeaderValue};

use super::mentions::names;
use crate::plan::Scheme;
use crate::proxy::entrance::Entrance;

/// How the names of the headers end that hold one URL to follow.
const URL_HEADERS: [&str; 8] =
    ["location", "-url", "-uri", "-link", "-next", "-next-page", "-asyncoperation", "-entityid"];

/// The links of one reply.
pub(super) struct Links<'a> {
    pub(super) entrances: &'a [Entrance],
    /// The dependency that has answered.
    pub(super) dependency: usize,
    pub(super) client_host: &'a str,
}

/// Where a URL leads.
enum Lead {
    Elsewhere,
    /// To an upstream, which the client can reach through its proxy by this URL.
    Through(String),
    /// To this dependency's upstream, but outside its base path, where the proxy does not go.
    Past(usize),
}

impl Links<'_> {
    /// Gives the dependencies to which a link still leads directly.
    pub(super) fn rewrite(&self, headers: &mut HeaderMap) -> Vec<usize> {
        let (mut bypassed, mut others) = (Vec::new(), Vec::new());
        let mut follow = |url: &str| match self.lead(url) {
            Lead::Elsewhere => url.to_owned(),
            Lead::Through(url) => url,
            Lead::Past(dependency) => {
                bypassed.push(dependency);
                url.to_owned()
            }
        };
        for (name, value) in headers.iter_mut() {
            let text = || str::from_utf8(value.as_bytes()).ok();
            let rewritten = match name.as_str() {
                "link" => text().map(|text| in_brackets(text, &mut follow)),
                "refresh" => text().and_then(|text| {
                    let (start, url) = text.split_at(text.find('=')? + 1);
                    let bare = url.trim_matches([' ', '"', '\'']);
                    Some(start.to_owned() + &url.replacen(bare, &follow(bare), 1))
                }),
                name if URL_HEADERS.iter().any(|end| name.ends_with(end)) => {
                    text().map(&mut follow)
                }
                // It stays as it is, since it may not be a link at all.
                name => {
                    others.extend(self.mentioned(name, value.as_bytes()));
                    None
                }
            };
            if let Some(Ok(rewritten)) = rewritten.map(HeaderValue::try_from) {
                *value = rewritten;
            }
        }
        bypassed.append(&mut others);
        bypassed
    }

    /// The dependency whose upstream a header names. A policy names origins, and leads nowhere.
    fn mentioned(&self, name: &str, value: &[u8]) -> Option<usize> {
        memchr::memchr_iter(b'/', value).find(|at| value.get(at + 1) == Some(&b'/'))?;
        let is_a_policy = name.starts_with("access-control-") || name.contains("-policy");
        let named = self.entrances.iter().find(|it| !is_a_policy && names(value, it));
        named.map(|entrance| entrance.dependency)
    }

    fn lead(&self, url: &str) -> Lead {
        let own = self.entrances.iter().find(|it| it.dependency == self.dependency);
        let Some((scheme, rest)) = url.split_once("//").filter(|(it, _)| !it.contains(['/', '?']))
        else {
            // The proxy would put the base path in front once more.
            let path = own.and_then(|own| below_base(own, url)).filter(|it| !it.starts_with("//"));
            return path.map_or(Lead::Elsewhere, Lead::Through);
        };
        let scheme = match &*scheme.to_ascii_lowercase() {
            "http:" => Scheme::Http,
            "https:" => Scheme::Https,
            "" => own.map_or(Scheme::Http, |own| own.upstream.scheme),
            _ => return Lead::Elsewhere,
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let is_kept = |own: &&Entrance| {
            own.upstream.keeps_host && host.eq_ignore_ascii_case(self.client_host)
        };
        let behind =
            || own.into_iter().chain(self.entrances).filter(|it| it.is_behind(scheme, host));
        let mut named = own.filter(is_kept).into_iter().chain(behind());
        match named.find_map(|entrance| Some((entrance, below_base(entrance, path)?))) {
            Some((entrance, path)) => {
                let proxy = entrance.proxy.to_string();
                let proxy = entrance.proxy_as(self.client_host).unwrap_or(&proxy);
                Lead::Through(format!("http://{user}{proxy}{path}"))
            }
            None => behind().next().map_or(Lead::Elsewhere, |it| Lead::Past(it.dependency)),
        }
    }
}

/// The proxy's path for one of the upstream's, with whatever follows it.
fn below_base(entrance: &Entrance, path: &str) -> Option<String> {
    let base = &entrance.upstream.base_path;
    let rest = path.strip_prefix(base)?;
    if base.is_empty() {
        return Some(rest.to_owned());
    }
    let below = &rest[..rest.find(['?', '#']).unwrap_or(rest.len())];
    if matches!(below, "" | "/") {
        entrance.root.set_bare(below.is_empty());
    }
    match below {
        "" => Some(format!("/{rest}")),
        _ => below.starts_with('/').then(|| rest.to_owned()),
    }
}

/// Changes each `<url>` of a `Link` header.
fn in_brackets(text: &str, mut change: impl FnMut(&str) -> String) -> String {
    let piece = |piece: &str| match piece.strip_suffix('>').and_then(|it| it.split_once('<')) {
        Some((before, url)) => format!("{before}<{}>", change(url)),
        None => piece.to_owned(),
    };
    text.split_inclusive('>').map(piece).collect()
}
