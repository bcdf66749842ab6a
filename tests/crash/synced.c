// Preloaded into every process of a machine that can lose power. In place of each sync under
// $DISK_ROOT, it copies what that sync would make durable to $DISK_SYNCED, from which disk.ts puts
// the folder back after a power cut.
//
// A copy is named for its inode. That of a folder lists its entries, each as a mode, a name, and the
// name of its copy or the target of its link, with a NUL after each.

#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// A file's times move in steps of up to this.
#define TICK_MS 20
#define WANTED (STATX_BASIC_STATS | STATX_BTIME)

static const char *root, *synced;

__attribute__((constructor)) static void read_settings(void) {
  root = strdup(getenv("DISK_ROOT") ?: "");
  synced = strdup(getenv("DISK_SYNCED") ?: "");
}

static long long ms_of(struct statx_timestamp at) { return at.tv_sec * 1000LL + at.tv_nsec / 1000000; }

// An inode's number is used again once its file is gone, so the time of its birth is added.
static void name_copy(char *name, const struct statx *file) {
  sprintf(name, "%c%llu-%lld", S_ISDIR(file->stx_mode) ? 'd' : 'f',
          (unsigned long long)file->stx_ino, ms_of(file->stx_btime));
}

// Writes only the blocks that differ, since SQLite syncs a long log for each small commit.
static void copy_file(int from, int to) {
  static __thread char now[65536], before[65536];
  off_t at = 0;
  for (ssize_t size; (size = pread(from, now, sizeof now, at)) > 0; at += size) {
    if (pread(to, before, size, at) == size && !memcmp(now, before, size)) continue;
    if (pwrite(to, now, size, at) != size) abort();
  }
  if (ftruncate(to, at)) abort();
}

static void keep(int copies, int fd, int is_deep);

static void copy_folder(int copies, int fd, const char *name, int is_deep) {
  char draft[80], content[PATH_MAX];
  sprintf(draft, "%s.new", name);
  FILE *list = fdopen(openat(copies, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), "w");
  DIR *folder = fdopendir(openat(fd, ".", O_RDONLY | O_CLOEXEC));
  for (struct dirent *entry; folder && (entry = readdir(folder));) {
    struct statx file;
    if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
    if (statx(fd, entry->d_name, AT_SYMLINK_NOFOLLOW, WANTED, &file)) continue;
    if (S_ISLNK(file.stx_mode)) {
      ssize_t size = readlinkat(fd, entry->d_name, content, sizeof content - 1);
      if (size < 0) continue;
      content[size] = 0;
    } else if (S_ISREG(file.stx_mode) || S_ISDIR(file.stx_mode)) {
      name_copy(content, &file);
      int child = is_deep ? openat(fd, entry->d_name, O_RDONLY | O_CLOEXEC) : -1;
      if (child >= 0) keep(copies, child, 1), close(child);
    } else continue;
    fprintf(list, "%d%c%s%c%s%c", file.stx_mode, 0, entry->d_name, 0, content, 0);
  }
  if (folder) closedir(folder);
  if (fclose(list) || renameat(copies, draft, copies, name)) abort();
}

static void keep(int copies, int fd, int is_deep) {
  struct statx file, copy;
  struct timespec began[2];
  char name[64];
  clock_gettime(CLOCK_REALTIME, began);
  began[1] = began[0];
  if (statx(fd, "", AT_EMPTY_PATH, WANTED, &file)) abort();
  name_copy(name, &file);
  if (S_ISDIR(file.stx_mode)) return copy_folder(copies, fd, name, is_deep);
  if (!statx(copies, name, 0, WANTED, &copy) &&
      ms_of(copy.stx_mtime) > ms_of(file.stx_ctime) + TICK_MS) return;
  int to = openat(copies, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  copy_file(fd, to);
  futimens(to, began);
  close(to);
}

// As on ext4, XFS and btrfs, the first sync of a file or a folder also saves its name.
static void keep_with_name(int copies, int fd, char *path) {
  struct statx file;
  char name[64];
  if (statx(fd, "", AT_EMPTY_PATH, WANTED, &file)) abort();
  name_copy(name, &file);
  int is_new = faccessat(copies, name, F_OK, 0) != 0;
  keep(copies, fd, 0);
  if (!is_new || !strcmp(path, root)) return;
  *strrchr(path, '/') = 0;
  int parent = open(path, O_RDONLY | O_CLOEXEC);
  if (parent >= 0) keep_with_name(copies, parent, path), close(parent);
}

// One sync at a time, so that no copy is replaced by an older one.
static int lock_copies(void) {
  int copies = open(synced, O_RDONLY | O_CLOEXEC);
  if (copies < 0) abort();
  while (flock(copies, LOCK_EX)) continue;
  return copies;
}

// A child that another thread has just forked shares the lock, so closing would not free it.
static void unlock(int copies) { flock(copies, LOCK_UN), close(copies); }

int fsync(int fd) {
  char link[32], path[PATH_MAX] = {0};
  size_t length = strlen(root);
  sprintf(link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) < 0) return -1;
  if (!length || strncmp(path, root, length) || (path[length] && path[length] != '/')) return 0;
  // Closing a second descriptor would drop the locks that SQLite holds on its own.
  int readable = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(link, O_RDONLY | O_CLOEXEC) : fd;
  int copies = lock_copies();
  keep_with_name(copies, readable, path);
  unlock(copies);
  if (readable != fd) close(readable);
  return 0;
}

int fdatasync(int fd) { return fsync(fd); }

void sync(void) {
  int copies = lock_copies(), fd = open(root, O_RDONLY | O_CLOEXEC);
  keep(copies, fd, 1);
  close(fd);
  unlock(copies);
}

int syncfs(int fd) { return sync(), 0; }
