#include "tb/firmware/native_card.h"

#include <zlib.h>

#include <algorithm>
#include <random>

namespace {

constexpr uint8_t kSingleLine = 0b1101, kAllLines = 0b1111;
NativeCard* card;

// One clock of the flash. Gives the lines as they were at its rising edge.
uint8_t clock_flash(uint8_t drive, uint8_t data, uint8_t drive_after) {
  if (card->flash_absent) return kAllLines;
  const uint8_t lines = card->flash.step(true, true, drive, data, card->now_ns);
  card->flash.step(true, false, drive_after, data, card->now_ns);
  return lines;
}

uint8_t exchange(uint8_t byte) {
  for (int bit = 0; bit < 8; bit++) {
    byte = byte << 1 | (clock_flash(kSingleLine, 0b1100 | byte >> 7, kSingleLine) >> 1 & 1);
  }
  return byte;
}

// DMA moves whole blocks, so ASan sees a buffer that is too short for that.
uint8_t* host_blocks(uint64_t address, size_t& bytes) {
  bytes = (bytes + HCA_MCU_DMA_BLOCK_BYTES - 1) / HCA_MCU_DMA_BLOCK_BYTES * HCA_MCU_DMA_BLOCK_BYTES;
  if (bytes == 0 || bytes > HW_DMA_MAX_BYTES || address % HCA_MCU_DMA_BLOCK_BYTES != 0 ||
      address % HCA_PAGE_BYTES + bytes > HCA_PAGE_BYTES) {
    throw std::logic_error("a DMA breaks the contract of hw.h");
  }
  address -= NativeCard::kMailbox;
  return address < card->host.size() ? &card->host[address] : nullptr;
}

}  // namespace

struct journal journal;

uint32_t hw_node() { return 0; }
uint32_t hw_entropy() { return 0; }
uint32_t hw_ticks() { return card->now_ns / 1024; }
void hw_alarm(uint32_t /*ticks*/) {}
void hw_pause(uint32_t ticks) { card->now_ns += ticks * 1024ULL; }
void hw_feed_watchdog() {}
void hw_console(char /*byte*/) {}
uint64_t hw_counter(uint32_t index) { return index; }
uint32_t hw_port(uint32_t /*select*/) { return 0; }
hca_mcu_congestion hw_congestion() { return {}; }
void hw_congestion_timer(uint32_t /*ticks*/) {}
uint64_t hw_mailbox_address(uint32_t /*function*/) { return NativeCard::kMailbox; }
void hw_mailbox_finish(uint32_t /*function*/, hca_status status) { card->status = status; }
void hw_mailbox_forget(uint32_t /*function*/) {}
void hw_frame_send(const void* /*frame*/, size_t /*bytes*/, uint32_t /*vlan*/) {}
size_t hw_frame_receive(void* /*frame*/, size_t /*room*/, uint32_t* /*vlan*/) { return 0; }
hca_qp_status hw_control(hca_control_op /*op*/, uint32_t /*index*/, uint32_t /*argument*/) {
  return {};
}

void hw_table_write(hca_table_id table, uint32_t index, const void* /*entry*/, size_t /*bytes*/) {
  const bool holds_pages = table == HCA_TABLE_ID_QUEUE_PAGE || table == HCA_TABLE_ID_CQ_PAGE;
  if (table == HCA_TABLE_ID_ADDRESS && index < PROFILE_NUM_QPS + PROFILE_NUM_ADDRESSES) return;
  if (table == HCA_TABLE_ID_STEERING && index < PROFILE_STEERING_ENTRIES) return;
  if (index >= (holds_pages ? PROFILE_QUEUE_PAGES : PROFILE_NUM_QPS)) {
    throw std::logic_error("a write is beyond its table");
  }
  if (!holds_pages && table != HCA_TABLE_ID_QP && table != HCA_TABLE_ID_CQ) {
    card->reachable.insert({table, index});
  }
}

void hw_table_write_word(hca_table_id /*table*/, uint32_t /*index*/, uint32_t /*word*/,
                         uint32_t /*value*/) {}

void hw_table_invalidate(hca_table_id table, uint32_t index) {
  card->reachable.erase({table, index});
}

bool hw_dma_read(uint32_t /*function*/, uint64_t address, void* data, size_t bytes) {
  const uint8_t* from = host_blocks(address, bytes);
  if (from != nullptr) std::memcpy(data, from, bytes);
  return from != nullptr;
}

void hw_dma_write(uint32_t /*function*/, uint64_t address, const void* data, size_t bytes) {
  if (uint8_t* to = host_blocks(address, bytes)) std::memcpy(to, data, bytes);
}

void hw_flash_select(bool active) { card->flash.step(active, false, 0, 0, card->now_ns); }
void hw_flash_send(uint8_t byte) { exchange(byte); }
uint8_t hw_flash_receive() { return exchange(0); }

void hw_flash_write(const void* data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    const uint8_t byte = static_cast<const uint8_t*>(data)[i];
    clock_flash(kAllLines, byte >> 4, kAllLines);
    clock_flash(kAllLines, byte & 0xf, kAllLines);
  }
}

void hw_flash_read(void* data, size_t bytes) {
  for (int dummy = 0; dummy < 8; dummy++) clock_flash(0, 0, 0);
  std::vector<uint8_t> read(bytes);
  for (uint8_t& byte : read) {
    byte = clock_flash(0, 0, 0) << 4;
    byte |= clock_flash(0, 0, 0);
  }
  hw_crc_add(read.data(), bytes);
  if (data != nullptr) std::memcpy(data, read.data(), bytes);
}

void hw_crc_add(const void* data, size_t bytes) {
  if (bytes % 4 != 0) throw std::logic_error("the CRC takes whole words");
  card->crc = crc32_z(card->crc, static_cast<const Bytef*>(data), bytes);
}
void hw_crc_set(uint32_t crc) { card->crc = crc; }
uint32_t hw_crc() { return card->crc; }

image_header& header_of(Image& image) { return *reinterpret_cast<image_header*>(image.data()); }

void seal(Image& image) {
  header_of(image).checksum =
      crc32_z(0, &image[IMAGE_SUMMED_FROM], image.size() - IMAGE_SUMMED_FROM);
}

Image make_image(uint32_t seed, uint32_t bytes) {
  Image image(bytes);
  std::generate(image.begin(), image.end(), std::mt19937(seed));
  header_of(image) = {IMAGE_MAGIC, 0, IMAGE_FORMAT, HCA_INTERFACE_VERSION, bytes,
                      seed,        0, {},           PROFILE_NAME,          "test"};
  seal(image);
  return image;
}

NativeCard::NativeCard() : ram_(MAX_IMAGE_BYTES) {
  card = this;
  journal = {};
  journal.boot.info.slot = HCA_NO_SLOT;
}

NativeCard::~NativeCard() { card = nullptr; }

bool NativeCard::boot(hca_restart_cause cause) {
  if (cause == HCA_RESTART_CAUSE_POWER) {
    flash.power_cycle();
    std::memset(&journal, 0xa5, sizeof journal);
  }
  std::fill(ram_.begin(), ram_.end(), 0);
  const std::array<uint32_t, 32> registers = {0, 0x111, 0x222};
  const boot_trap trap = {2, 0xbad, 0x1234, registers.data()};
  return boot_load(cause, &trap, ram_.data());
}

bool NativeCard::runs(const Image& image) const {
  return journal.boot.info.slot != HCA_NO_SLOT &&
         std::memcmp(&ram_[IMAGE_SUMMED_FROM], &image[IMAGE_SUMMED_FROM],
                     image.size() - IMAGE_SUMMED_FROM) == 0;
}

hca_status NativeCard::command(unsigned function, hca_command header, const void* args,
                               size_t size) {
  std::memset(host.data(), 0, HCA_MAILBOX_BYTES);
  std::memcpy(host.data(), &header, sizeof header);
  if (args != nullptr) std::memcpy(&host[sizeof header], args, size);
  status = STATUS_RESOLVING;
  command_serve(function);
  return status;
}

hca_status NativeCard::send(hca_command_op op, const Image& image, unsigned function) {
  hca_image_args args = {kPage, 0, static_cast<uint32_t>(image.size())};
  do {
    std::copy_n(image.begin() + args.offset,
                std::min(args.image_bytes - args.offset, HCA_PAGE_BYTES), &host[HCA_PAGE_BYTES]);
    command(function, {.op = op}, &args, sizeof args);
    args.offset += HCA_PAGE_BYTES;
  } while (status == HCA_STATUS_OK && args.offset < image.size());
  return status;
}

hca_status NativeCard::update(const Image& image) {
  if (send(HCA_COMMAND_OP_CHECK_IMAGE, image) != HCA_STATUS_OK) return status;
  return send(HCA_COMMAND_OP_WRITE_IMAGE, image);
}

hca_slot_info NativeCard::slot(uint32_t number) {
  if (command(0, {.op = HCA_COMMAND_OP_QUERY_SLOT, .handle = number}) != HCA_STATUS_OK) {
    throw std::runtime_error("cannot query a slot");
  }
  return reply<hca_slot_info>();
}

std::string NativeCard::log() {
  std::string text;
  log_reply part{};
  do {
    log_read(part.info.position + part.info.bytes, &part);
    text.append(part.text, part.info.bytes);
  } while (part.info.bytes != 0);
  return text;
}
