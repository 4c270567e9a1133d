"""The validation reports in reports/. Each is the one in its version's evidence, headed by any later verdict."""

from spillover.core.files import atomic
from spillover.core.pages import environment
from spillover.core.project import Project
from spillover.models.registry.paths import PAGE
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring.promotion import verdicts


def copy_reports(project: Project, versions: list[Version]) -> None:
    registry = Registry(project)
    rejections = registry.rejections() | Registry(project, portfolio=True).rejections()
    project.reports.mkdir(mode=0o700, exist_ok=True)
    for version in versions:
        original, copy = registry.evidence(version) / PAGE, registry.page(version)
        if not original.exists():
            continue
        template = environment("monitoring").get_template("validation-since.html")
        since = template.render(
            later=verdicts.later(project, version), rejection=rejections.get(version.version)
        )
        page = original.read_bytes().replace(b"</h1>", b"</h1>" + since.strip().encode(), 1)
        if not (copy.exists() and copy.read_bytes() == page):
            with atomic(copy) as draft:
                draft.write_bytes(page)
