/* The page of annotated functions. */
#include "base/file.h"
#include "views/annotate/output/html_code.h"
#include "views/annotate/output/writers.h"
#include "views/profile/output/html_profile.h"

struct sonde_error *annotate_write_html(FILE *stream, const struct annotate_view *view,
					const char *path, const struct meta *meta,
					const char *command, struct html_code *code)
{
	CLEANUP(html_page_free) struct html_page page = { 0 };
	struct profile_page content = { view->profile, path,         meta,
					command,       view->events, view->weight };

	TRY(meta ? html_page_begin_profile(&page, stream, "annotation", &content)
		 : html_page_begin(&page, stream, "binary", path_last_part(path)));
	return html_page_end_with_code(&page, view->profile, code, NULL);
}
