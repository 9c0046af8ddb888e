#include "exporter/exporter.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "exporter/page.h"
#include "exporter/profiler.h"
#include "exporter/push/process.h"
#include "workload/workload.h"

#define HEALTH_PATH "/healthz"
#define PROFILE_PATH "/debug/pprof/profile"

struct exporter {
	struct exporter_options options;
	/* Only for the signals. */
	struct workload *workload;
	int epoll_fd;
	struct troubles troubles;
	struct utsname names;
	struct hierarchies hierarchies;
	struct selection selection;
	struct arena globs;
	struct exported_events events;
	struct jobs *jobs;
	struct discovery *discovery;
	struct http_server *server;
	struct profiler profiler;
	/* Null without --profile-dir. */
	struct continuous *continuous;
	/* Null without --push. */
	struct push_process *pusher;
	struct page page;
};

void exporter_close(struct exporter *exporter)
{
	continuous_stopp(&exporter->continuous);
	push_process_stopp(&exporter->pusher);
	profiler_stop(&exporter->profiler);
	http_stopp(&exporter->server);
	discovery_freep(&exporter->discovery);
	jobs_freep(&exporter->jobs);
	exported_events_free(&exporter->events);
	vec_free(&exporter->selection.globs);
	vec_free(&exporter->selection.excluded_globs);
	arena_free(&exporter->globs);
	hierarchies_free(&exporter->hierarchies);
	closep(&exporter->epoll_fd);
	workload_freep(&exporter->workload);
	free(exporter);
}

static void serve_metrics(struct exporter *exporter, struct http_request *request)
{
	uint64_t start_ns = clock_monotonic_ns();
	struct buffer body = { 0 };

	/* So that new cgroups do not wait behind a queue of scrapes. */
	discovery_update(exporter->discovery);
	jobs_read(exporter->jobs);
	page_write(&exporter->page, &body);
	http_answer(request, HTTP_OK, PAGE_CONTENT_TYPE, &body);
	exporter->page.scrapes++;
	exporter->page.scrape_ns += clock_monotonic_ns() - start_ns;
}

static void serve_landing_page(const struct exporter *exporter, struct http_request *request)
{
	struct buffer body = { 0 };

	buffer_printf(&body,
		      "<!DOCTYPE html>\n<html lang=\"en\">\n<title>sonde exporter</title>\n"
		      "<h1>sonde exporter " SONDE_VERSION "</h1>\n<ul>\n"
		      "<li><a href=\"metrics\">Counters for each cgroup</a>\n"
		      "<li><a href=\"." HEALTH_PATH "\">Health</a>\n%s</ul>\n",
		      exporter->options.serves_profiles ? "<li><a href=\"." PROFILE_PATH
							  "?seconds=10\">A CPU profile</a>\n"
							: "");
	http_answer(request, HTTP_OK, "text/html; charset=utf-8", &body);
}

static void serve_profile(struct exporter *exporter, struct http_request *request)
{
	if (!exporter->options.serves_profiles) {
		http_answer_text(request, HTTP_NOT_FOUND, "profiles are served only with --pprof");
		return;
	}
	discovery_update(exporter->discovery);
	profiler_handle(&exporter->profiler, request);
}

static void route(void *exporter, struct http_request *request, const char *path)
{
	if (equal_string(path, "/metrics"))
		serve_metrics(exporter, request);
	else if (equal_string(path, HEALTH_PATH))
		http_answer_text(request, HTTP_OK, "ok");
	else if (equal_string(path, "/"))
		serve_landing_page(exporter, request);
	else if (equal_string(path, PROFILE_PATH))
		serve_profile(exporter, request);
	else
		http_answer_text(request, HTTP_NOT_FOUND, "there is no such page; try /metrics");
}

static struct sonde_error *tidy_globs(struct exporter *exporter, const string_vec *typed,
				      string_vec *globs)
{
	vec_for_each (glob, typed) {
		const char *tidy =
			selection_tidy_path(*glob, &exporter->hierarchies, &exporter->globs);

		TRY(tidy ? vec_push(globs, tidy) : error_no_memory());
	}
	return NULL;
}

static struct sonde_error *settle_selection(struct exporter *exporter)
{
	const struct selection *typed = &exporter->options.selection;
	struct selection *selection = &exporter->selection;

	selection->managers = typed->managers;
	selection->required_variables = typed->required_variables;
	TRY(tidy_globs(exporter, &typed->globs, &selection->globs));
	return tidy_globs(exporter, &typed->excluded_globs, &selection->excluded_globs);
}

/* Finds out which events there are, and the best method that is both allowed and possible. */
static struct sonde_error *probe(struct exporter *exporter, enum method *method)
{
	const struct exporter_options *options = &exporter->options;
	bool is_free = options->method == METHOD_COUNT;

	*method = is_free ? METHOD_SHARED : options->method;
	/* A leader has each event once, and a metric needs it in its own group. */
	if (is_free && options->metrics.count)
		*method = METHOD_CGROUP;
	if (!exporter->hierarchies.has_perf && *method != METHOD_PROCESSES) {
		if (!is_free)
			return error_new(
				SONDE_ERROR_UNSUPPORTED,
				"--method %s needs cgroup v2, or v1's perf_event controller",
				method_names[*method]);
		*method = METHOD_PROCESSES;
	}
	return exported_events_probe(&exporter->events, options->machine,
				     *method != METHOD_PROCESSES, options->notes);
}

static struct sonde_error *start_counting(struct exporter *exporter)
{
	const struct exporter_options *options = &exporter->options;
	struct jobs_options jobs = {
		.hierarchies = &exporter->hierarchies,
		.selection = &exporter->selection,
		.events = &exporter->events,
		.machine = options->machine,
		.insists_on_method = options->method != METHOD_COUNT,
		.grace_ns = options->grace_ns,
		.ceems_hostname = options->ceems_names ? exporter->names.nodename : NULL,
		.epoll_fd = exporter->epoll_fd,
		.troubles = &exporter->troubles,
		.notes = options->notes,
	};

	uname(&exporter->names);
	if (options->hostname)
		snprintf(exporter->names.nodename, sizeof(exporter->names.nodename), "%s",
			 options->hostname);
	TRY(hierarchies_find(options->machine, &exporter->hierarchies));
	TRY(settle_selection(exporter));
	TRY(probe(exporter, &jobs.method));
	TRY(jobs_new(&jobs, &exporter->jobs));
	return discovery_start(&exporter->hierarchies, jobs_listener(exporter->jobs),
			       &exporter->troubles, &exporter->discovery);
}

static struct sonde_error *wake_for(const struct exporter *exporter, int fd)
{
	if (exporter->epoll_fd < 0 ||
	    epoll_ctl(exporter->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) < 0)
		return error_os(errno, "cannot wait for requests");
	return NULL;
}

static struct sonde_error *start_sampling(struct exporter *exporter)
{
	const struct exporter_options *options = &exporter->options;

	if (!options->continuous.folder)
		return NULL;
	if (exporter->hierarchies.has_perf && exporter->hierarchies.count > 1)
		notes_warn(options->notes,
			   "with cgroup v1, only the jobs that are in the perf_event "
			   "hierarchy get profiles");
	return continuous_start(
		&(struct continuous_options){ options->continuous,
					      layout_host_of(exporter->names.nodename),
					      &exporter->hierarchies, &exporter->selection,
					      options->machine, &exporter->troubles },
		exporter->epoll_fd, &exporter->continuous);
}

static struct sonde_error *start_pushing(struct exporter *exporter)
{
	const struct exporter_options *options = &exporter->options;

	if (!options->push.url)
		return NULL;
	return push_process_start(
		&(struct push_process_options){ &options->push, options->continuous.folder,
						layout_host_of(exporter->names.nodename),
						&exporter->troubles },
		&exporter->pusher);
}

struct sonde_error *exporter_open(const struct exporter_options *options,
				  struct exporter **exporter)
{
	CLEANUP(exporter_closep) struct exporter *made = malloc(sizeof(*made));

	if (!made)
		return error_no_memory();
	*made = (struct exporter){ .options = *options,
				   .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
				   .troubles.notes = options->notes };
	TRY(workload_new(&made->workload));
	TRY(exported_events_choose(
		&made->events, options->machine, &options->events, options->ceems,
		&(struct metric_request){ options->metrics, .notes = options->notes }));
	TRY(http_start(
		&(struct http_options){ options->http, HEALTH_PATH, route, made, &made->troubles },
		&made->server));
	TRY(start_counting(made));
	TRY(wake_for(made, http_fd(made->server)));
	TRY(wake_for(made, discovery_fd(made->discovery)));
	TRY(start_sampling(made));
	TRY(start_pushing(made));

	made->profiler = (struct profiler){ options->machine,
					    &made->hierarchies,
					    made->discovery,
					    &made->troubles,
					    made->epoll_fd,
					    options->continuous.folder,
					    layout_host_of(made->names.nodename) };
	made->page = (struct page){ &made->events, made->jobs, &made->troubles,
				    clock_read_ns(CLOCK_REALTIME) };
	made->page.continuous = made->continuous;
	made->page.pushing = made->pusher ? push_process_progress(made->pusher) : NULL;
	*exporter = TAKE(made);
	return NULL;
}

const char *exporter_url(const struct exporter *exporter)
{
	return http_url(exporter->server);
}

struct sonde_error *exporter_run(struct exporter *exporter)
{
	for (bool over = false; !over;) {
		discovery_update(exporter->discovery);
		profiler_keep_up(&exporter->profiler);
		if (exporter->continuous)
			continuous_keep_up(exporter->continuous);
		if (exporter->pusher)
			push_process_keep_up(exporter->pusher);

		uint64_t http_ns = http_serve(exporter->server);
		uint64_t jobs_ns = jobs_keep_up(exporter->jobs);

		TRY(workload_wait_or_input(exporter->workload, exporter->epoll_fd,
					   MIN(http_ns, jobs_ns), &over));
	}
	return NULL;
}
