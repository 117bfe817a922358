// 100 Gb/s on one chip with its CPU and memory. card.sv says what each size means.
package profile_pkg;
  localparam int unsigned DataBytes = 64;
  localparam int unsigned HasAxi = 1;

  localparam int unsigned NumVfs = 64;
  localparam int unsigned PfVectors = 16;
  localparam int unsigned VfVectors = 2;

  localparam int unsigned NumQps = 1024;
  localparam int unsigned NumCqs = 1024;
  localparam int unsigned NumKeys = 1024;
  localparam int unsigned QueuePages = 16384;
  localparam int unsigned CqPages = 4096;
  localparam int unsigned ReadRecords = 4096;
  localparam int unsigned NumAddresses = 1024;
  localparam int unsigned SteeringEntries = 1024;

  localparam int unsigned NumSrqs = 256;
  localparam int unsigned SrqEntries = 16384;
  localparam int unsigned GroupMembers = 256;
  localparam int unsigned HasAtomics = 1;
  localparam int unsigned HasFastKeys = 1;
  localparam int unsigned HasIpv6 = 1;
  localparam int unsigned HasVlan = 1;
  localparam int unsigned HasChecksums = 1;
  localparam int unsigned RawFrameBytes = 9216;
  localparam int unsigned HasSharing = 1;
  localparam int unsigned HasCongestionControl = 1;
  localparam int unsigned DataVls = 4;

  localparam int unsigned SendSlots = 64;
  localparam int unsigned SlotBlocks = 64;
  localparam int unsigned SendRecords = 4096;
  localparam int unsigned SendWindow = 256;
  localparam int unsigned PipelinePackets = 64;
  localparam int unsigned TlbLines = 256;

  localparam int unsigned TxFetchBytes = 16384;
  localparam int unsigned TxBufferBytes = 65536;
  localparam int unsigned RxBufferBytes = 65536;
  localparam int unsigned RxPackets = 256;
  localparam int unsigned FirmwareBytes = 393216;
endpackage
