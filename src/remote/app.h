/*
 * Reaching an Android app from adb's shell, whose user may measure only its own processes.
 *
 * run-as becomes the user of a debuggable app, and SELinux lets it run what is in the app's folder,
 * so the agent is kept and run there. A profileable app is opened only by simpleperf_app_runner,
 * which starts nothing but the system's simpleperf: see remote/simpleperf.h.
 */
#pragma once

#include "remote/deploy.h"

enum app_access {
	APP_AS_ROOT,
	APP_BY_RUN_AS,
	/* If it is profileable, which only trying shows. */
	APP_BY_SIMPLEPERF,
};

/* A name that passes is safe in a shell's command. */
MUST_CHECK struct sonde_error *app_check_package(const char *package);

/* Asks the device about the app of @options, on a connection of its own. */
MUST_CHECK struct sonde_error *app_examine(const struct target_address *address,
					   const struct deploy_options *options,
					   enum app_access *access);

/* As deploy(), but as the user of the debuggable app of @options. */
MUST_CHECK struct sonde_error *app_deploy(struct transport *transport,
					  const struct deploy_options *options);
