#include "base/glob.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

bool glob_matches(const char *glob, const char *name)
{
    return !strcmp(glob, name) || !fnmatch(glob, name, 0);
}

bool glob_matches_module(const char *glob, const char *path)
{
    const char *name = text_base_name(path);
    if (glob_matches(glob, name) || glob_matches(glob, path))
        return true;
    const char *so = strstr(name, ".so");
    int stem = (int)strcspn(name, ".");
    char short_name[256];
    snprintf(short_name, sizeof short_name, "%.*s", stem, name);
    if (!strcmp(glob, short_name))
        return true;
    if (!so)
        return false;
    snprintf(short_name, sizeof short_name, "%.*s.so", stem, name);
    if (glob_matches(glob, short_name))
        return true;
    snprintf(short_name, sizeof short_name, "%.*s.so", (int)(so - name), name);
    return glob_matches(glob, short_name);
}
